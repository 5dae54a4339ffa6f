# Copies every tenant of one node, new ones included. For Litestream 0.5.4 or later.
#
# Set "checkpoints = external" in mgd.conf first: in SQLite up to 3.51.2, a checkpoint that overlaps
# another process's write can lose commits, and Litestream writes without mgd's turn.
# Run Litestream as mgd's user, with these in its environment:
#   MUDGUARD_DATA      the data directory, as an absolute path
#   MUDGUARD_REPLICA   such as s3://BUCKET/node1 or file:///mnt/backups/node1; one for each node

snapshot:
  interval: 24h
  retention: 168h

dbs:
  - dir: ${MUDGUARD_DATA}/tenants
    pattern: db.sqlite
    recursive: true
    watch: true
    replica:
      url: ${MUDGUARD_REPLICA}
      sync-interval: 1s
