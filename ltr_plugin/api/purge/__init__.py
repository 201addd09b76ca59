"""`models purge`: finding what we left in a cluster, kind by kind."""
