package rig

// Status is the part of /api/v1/policies that the live tests read.
type Status struct {
	Role     string
	Stale    bool
	Policies []PolicyStatus
}

// PolicyStatus is one policy in a Status.
type PolicyStatus struct {
	Name     string
	Rate     float64
	Agents   int
	Load     struct{ Offered float64 }
	Decision struct{ Reason, Text string }
	Signals  []struct{ Reading *float64 }
}

// Policy returns the policy of that name, or the zero PolicyStatus.
func (s Status) Policy(name string) PolicyStatus {
	for _, p := range s.Policies {
		if p.Name == name {
			return p
		}
	}
	return PolicyStatus{}
}
