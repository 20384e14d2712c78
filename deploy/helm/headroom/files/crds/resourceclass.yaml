kind: ResourceClass
plural: resourceclasses
description: A name for a set of devices, chosen by resource or by attributes. Only Headroom's advice uses it; Kubernetes gives no device to a pod that names it.
columns:
  - {name: Total, type: number, jsonPath: .status.availability.total}
  - {name: Free, type: number, jsonPath: .status.availability.free}
  - {name: Usable, type: number, jsonPath: .status.availability.usable}
  - {name: Unknown, type: number, jsonPath: .status.availability.unknown}
spec:
  type: object
  x-kubernetes-validations:
    - {rule: has(self.resourceName) || has(self.resourceSelector), message: "needs a resourceName, a resourceSelector or both"}
  properties:
    resourceName:
      description: A device plugin's resource, a DRA driver or a declared resource.
      type: string
      minLength: 1
    resourceSelector:
      description: A device must match one of these terms.
      type: array
      minItems: 1
      items:
        type: object
        required: [matchExpressions]
        properties:
          matchExpressions:
            description: A device must match all of these expressions.
            type: array
            minItems: 1
            items:
              type: object
              required: [key, operator]
              properties:
                key: {description: An attribute or a capacity of the device., type: string, minLength: 1}
                operator: {type: string, enum: [In, NotIn, Eq, Exists, DoesNotExist, Gt, GtEq, Lt, LtEq]}
                values:
                  description: Text, quantities such as 16Gi, rates such as 40Gbps, or versions.
                  type: array
                  items: {x-kubernetes-int-or-string: true}
status:
  availability:
    description: How many of the class's devices are in each state, as 'headroom classes' counts them. The counts are at most 10 seconds old while an aggregator runs.
    type: object
    properties:
      total: {type: number}
      free: {type: number}
      usable: {description: "The free devices that would be admitted, each in a pod with one core and 1Gi.", type: number}
      unknown: {type: number}
