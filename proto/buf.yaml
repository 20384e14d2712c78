version: v2
lint:
  use: [STANDARD, COMMENT_MESSAGE, COMMENT_ENUM, COMMENT_SERVICE, COMMENT_RPC]
  ignore_only:
    # These RPCs take and return the documents that the CLI reads and prints,
    # so that one JSON shape serves files, REST and gRPC.
    RPC_REQUEST_RESPONSE_UNIQUE: [headroom/v1/advice.proto, headroom/v1/hold.proto, headroom/v1/network.proto, headroom/v1/object.proto]
    RPC_REQUEST_STANDARD_NAME: [headroom/v1/advice.proto, headroom/v1/planning.proto]
    RPC_RESPONSE_STANDARD_NAME:
      - headroom/v1/access.proto
      - headroom/v1/advice.proto
      - headroom/v1/class.proto
      - headroom/v1/diagnosis.proto
      - headroom/v1/fleet.proto
      - headroom/v1/hold.proto
      - headroom/v1/network.proto
      - headroom/v1/object.proto
      - headroom/v1/planning.proto
      - headroom/v1/report.proto
breaking:
  use: [FILE]
  # Room.usable and Point.usable are now fits_current_pods, as CHANGELOG.md says. Remove this with 'make release-api'.
  ignore_only:
    FIELD_SAME_NAME: [headroom/v1/history.proto, headroom/v1/report.proto]
    FIELD_SAME_JSON_NAME: [headroom/v1/history.proto, headroom/v1/report.proto]
