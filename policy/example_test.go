package policy_test

import (
	"fmt"

	"github.com/flyball/flyball/policy"
)

func ExampleParse() {
	policies, err := policy.Parse("flyball.yaml", []byte(`
policies:
  - name: checkout
    rate: 500/s
    adapt: {p99: 200ms}
`))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(policies[0].Name, policies[0].Rate, policies[0].Target())
	// Output: checkout 500/s 200ms
}

func ExampleParse_mistakes() {
	_, err := policy.Parse("flyball.yaml", []byte(`policies:
  - name: checkout
    rate: 500
    brust: 20
`))
	fmt.Println(err)
	// Output:
	// flyball.yaml:3: policies[0].rate: "500" has no period; write 500/s or 500/m
	// flyball.yaml:4: policies[0]: unknown field "brust"; did you mean burst?
}
