kind: Topology
plural: topologies
description: One fabric of the cluster, as a tree of levels such as spines and racks.
columns:
  - {name: Nodes, type: integer, jsonPath: .status.nodes}
spec:
  type: object
  properties:
    levels:
      description: The levels from the top down. Their figures are those between two nodes whose lowest common unit is of the level.
      type: array
      maxItems: 16
      items:
        type: object
        properties:
          name: {description: The default is the last part of the label., type: string}
          nodeLabel: {description: The label that names a node's unit. A topology with a tree has none., type: string}
          hops: {type: integer, minimum: 0}
          latency: {description: Such as 2us., type: string}
          bandwidth: {description: Such as 400Gbps., type: string}
    cluster:
      description: The figures between nodes that share no unit.
      type: object
      properties:
        hops: {type: integer, minimum: 0}
        latency: {type: string}
        bandwidth: {type: string}
    tree:
      description: The units of the top level, for a topology that is not read from labels.
      type: array
      items:
        type: object
        required: [name]
        properties:
          name: {type: string}
          nodes: {description: "Names, or hostlists such as gpu[01-16].", type: array, items: {type: string}}
          units: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    nodes: {description: The nodes of a topology without levels., type: array, items: {type: string}}
    nodeLevel: {description: The name of the nodes' own level., type: string}
    disconnected: {description: "Nothing joins the top level's units, so a gang must stay within one.", type: boolean}
    clusterDefault: {description: A gang that names no topology tries this one first., type: boolean}
    notes: {description: What an import had to settle., type: array, items: {type: string}}
status:
  nodes: {description: How many of the fleet's nodes are in the topology., type: integer}
