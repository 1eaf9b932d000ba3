package builtin

// Each agent exports InfoMetric, whose ClusterLabel says whose etcd it follows. The label has a prefix
// because many a Prometheus adds a "cluster" of its own.
const (
	InfoMetric   = "flyball_agent_info"
	ClusterLabel = "flyball_cluster"
)
