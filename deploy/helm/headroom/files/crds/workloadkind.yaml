kind: WorkloadKind
plural: workloadkinds
description: Says where a custom kind keeps its pod templates and counts. Its name is that of the kind's CRD.
columns:
  - {name: Kind, type: string, jsonPath: .spec.kind}
spec:
  type: object
  required: [kind, podSets]
  properties:
    kind: {type: string, minLength: 1}
    versions: {description: The API versions under which to fetch an object., type: array, items: {type: string}}
    gang: {description: The pods start together or not at all., type: boolean}
    minPods: {description: The path of the fewest pods with which the gang starts., type: string}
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
          replicas: {description: The path of the number of pods., type: string}
          defaultReplicas: {type: integer, minimum: 0}
          minReplicas: {description: The path of the fewest pods., type: string}
          maxReplicas: {description: The path of the most pods., type: string}
