version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: .
    opt: paths=source_relative
  - local: protoc-gen-grpc-gateway
    out: ../aggregator/internal/edge/api/gateway
    opt:
      - module=github.com/headroom/headroom/proto/headroom/v1
      - grpc_api_configuration=http.yaml
      # A package of its own keeps the gateway out of gRPC-only programs.
      - standalone=true
  - local: protoc-gen-openapiv2
    out: openapi
    strategy: all
    opt:
      - grpc_api_configuration=http.yaml
      - openapi_configuration=openapi.yaml
      - allow_merge=true
      - merge_file_name=headroom
