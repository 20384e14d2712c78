kind: WorkloadKind
plural: workloadkinds
description: Tells Headroom where a custom kind of workload keeps its pod templates and replica counts. Name it after that kind's CRD.
columns:
  - {name: Kind, type: string, jsonPath: .spec.kind}
spec:
  type: object
  required: [kind, podSets]
  properties:
    kind: {type: string, minLength: 1}
    versions: {description: The API versions under which to fetch an object., type: array, items: {type: string}}
    gang: {description: The pods start together or not at all., type: boolean}
    minPods: {description: The path of the field with the minimum number of pods that the gang needs to start., type: string}
    podLabels: {description: The labels that the controller gives its pods., type: object, additionalProperties: {type: string}}
    updateStrategy: {type: string, enum: [Recreate, OnDelete]}
    volcanoQueue: {description: The path of a Volcano queue's name., type: string}
    managedBy: {description: The path of the controller's name., type: string}
    podSets:
      type: array
      minItems: 1
      maxItems: 32
      items:
        type: object
        required: [template]
        properties:
          template: {description: The path of a pod template., type: string}
          name: {type: string}
          forEach: {description: The path of a list or a mapping. Each item is a pod set., type: string}
          nameFrom: {description: The path of the pod set's name., type: string}
          optional: {description: An object may lack this template., type: boolean}
          replicas: {description: The path of the field with the number of pods., type: string}
          defaultReplicas: {type: integer, minimum: 0}
          minReplicas: {description: The path of the field with the minimum number of pods., type: string}
          maxReplicas: {description: The path of the field with the maximum number of pods., type: string}
