package ops

// Action is one change to a cluster.
type Action interface{ Kind() string }
