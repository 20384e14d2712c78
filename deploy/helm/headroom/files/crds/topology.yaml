kind: Topology
plural: topologies
description: One network of the cluster, as a tree of levels such as spines and racks.
columns:
  - {name: Nodes, type: integer, jsonPath: .status.nodes}
spec:
  type: object
  properties:
    levels:
      description: The levels from the top down. A unit is one member of a level, such as one rack. A level's hops, latency and bandwidth apply between two nodes whose lowest common unit is at that level.
      type: array
      maxItems: 16
      items:
        type: object
        properties:
          name: {description: The level's name. The default is the last part of nodeLabel., type: string}
          nodeLabel: {description: The node label whose value names the node's unit. Leave it out if spec.tree is set., type: string}
          hops: {type: integer, minimum: 0}
          latency: {description: "A duration, such as 2us.", type: string}
          bandwidth: {description: "A rate, such as 400Gbps.", type: string}
    cluster:
      description: The hops, latency and bandwidth between nodes that share no unit.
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
    clusterDefault: {description: A gang that names no topology tries this topology first., type: boolean}
    notes: {description: Notes on the choices that were made when the topology was imported from another format., type: array, items: {type: string}}
status:
  nodes: {description: How many of the fleet's nodes are in the topology., type: integer}
