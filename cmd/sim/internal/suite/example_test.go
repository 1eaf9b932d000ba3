package suite_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/flyball/flyball/cmd/sim/internal/suite"
	"github.com/flyball/flyball/sim"
)

// Any sim.Law can be a contender. Here the shipped one meets itself without its guard.
func ExampleCompare() {
	surge := slices.DeleteFunc(suite.Scenarios(), func(c suite.Case) bool { return c.Name != "surge" })
	report, err := suite.Compare(context.Background(), surge, []suite.Contender{
		{Name: "flyball", Kind: suite.Shipped, Law: sim.Flyball{}},
		{Name: "guard-off", Kind: suite.Ablation, Law: sim.Flyball{NoGuard: true}},
	}, suite.Options{Seeds: 1})
	if err != nil {
		log.Fatal(err)
	}
	scores := report.Scenarios[0].Laws
	fmt.Println("the guard saves goodput:", scores["flyball"].LostGoodput < scores["guard-off"].LostGoodput)
	// Output: the guard saves goodput: true
}
