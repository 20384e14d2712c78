kind: ResourcePool
plural: resourcepools
description: Resources that belong to no node, such as licences.
columns:
  - {name: Free, type: string, jsonPath: .status.summary}
spec:
  type: object
  required: [resources]
  properties:
    resources:
      type: array
      minItems: 1
      maxItems: 16384
      items:
        type: object
        required: [name]
        x-kubernetes-validations:
          - rule: "[has(self.scalar), has(self.members), has(self.ranges)].exists_one(isSet, isSet)"
            message: needs exactly one of scalar, members and ranges
        properties:
          name: {type: string, minLength: 1}
          scalar: {description: "An amount, with up to three decimals.", type: number, minimum: 0}
          members: {description: The names of the resource's individual items., type: array, items: {x-kubernetes-int-or-string: true}}
          ranges: {description: "Whole numbers, such as 300 or 100-199.", type: array, items: {x-kubernetes-int-or-string: true}}
          attributes: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
          children:
            description: The resources that this resource contains. Each child has the same fields as its parent.
            type: array
            items: {type: object, x-kubernetes-preserve-unknown-fields: true}
status:
  summary: {description: Each resource's free and total amounts., type: string}
  resources:
    description: Each resource's amounts. They also count any other pool that has a resource of the same name.
    type: array
    items:
      type: object
      properties:
        name: {type: string}
        total: {type: number}
        free: {type: number}
        usable: {type: number}
        unknown: {type: number}
