type: google.api.Service
config_version: 3
http:
  rules:
    - selector: headroom.v1.FleetService.ListNodes
      get: /v1/nodes
    - selector: headroom.v1.FleetService.GetNode
      get: /v1/nodes/{name}
    - selector: headroom.v1.AdviceService.Advise
      post: /v1/advice
      body: "*"
    - selector: headroom.v1.AdviceService.AdviseManifest
      post: /v1/advice/manifest
      body: manifest
    - selector: headroom.v1.AdviceService.CountFits
      post: /v1/fits
      body: "*"
    - selector: headroom.v1.AdviceService.CountManifestFits
      post: /v1/fits/manifest
      body: manifest
