version: 1
backends: [kubernetes]
