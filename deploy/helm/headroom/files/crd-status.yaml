# The printer columns and status fields that all CRDs in the folder crds share.
columns:
  - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
  - {name: Problem, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
  - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
properties:
  revision:
    description: The revision of this object that is in force. An invalid change leaves the last valid revision in force.
    type: integer
  conditions:
    description: Ready is true while this generation is in force. Otherwise its reason is Invalid, NameTaken or NotStored.
    type: array
    x-kubernetes-list-type: map
    x-kubernetes-list-map-keys: [type]
    items:
      type: object
      required: [type, status]
      properties:
        type: {type: string}
        status: {type: string}
        reason: {type: string}
        message: {type: string}
        observedGeneration: {type: integer}
        lastTransitionTime: {type: string, format: date-time}
