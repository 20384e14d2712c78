kind: PriceList
plural: pricelists
description: The prices with which Headroom turns hours into money.
columns:
  - {name: Currency, type: string, jsonPath: .spec.currency}
spec:
  type: object
  required: [currency]
  properties:
    currency: {description: Such as USD., type: string, minLength: 1, maxLength: 10}
    nodeTypes:
      description: The prices of whole nodes.
      type: array
      items:
        type: object
        required: [name, perHour]
        properties:
          name: {description: The value of the label node.kubernetes.io/instance-type., type: string}
          perHour: {type: number, minimum: 0}
          shares:
            description: How the price is divided among the node's resources. The shares must sum to 1.
            type: object
            additionalProperties: {type: number, minimum: 0, maximum: 1}
    classes:
      description: The prices of one device, one CPU or one GiB of memory, on the nodes whose type has no price.
      type: array
      items:
        type: object
        required: [name, perHour]
        properties:
          name: {description: "A class, a resource name, cpu or memory.", type: string}
          perHour: {type: number, minimum: 0}
