version: 1
classes:
  roce: {priority: 4, dscp: 24, weight: 65, lossless: true}
ecn: none
