Leaf1: {data: {role: leaf, model: CE8855-32CQ4BQ, ports: [100GE1/0/1-2]}}
