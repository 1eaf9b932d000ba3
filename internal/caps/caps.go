package caps

const (
	// Policies is the most in one file, and so the most loads in one agent's report.
	Policies = 10_000
	// DefaultKeys is how many keys a policy remembers unless it sets max_keys.
	DefaultKeys = 1_000_000
	// Keys is the largest max_keys.
	Keys = 100_000_000
	// Shards is the most Redis keys that one allowance can be spread over.
	Shards = 64
)
