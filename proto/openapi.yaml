openapiOptions:
  file:
    - file: headroom/v1/advice.proto
      option:
        info:
          title: Headroom
          description: Who has which CPUs, memory and devices, and where a pod will really start.
          version: v1
          license:
            name: Apache-2.0
