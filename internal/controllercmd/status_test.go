package controllercmd

import (
	"strings"
	"testing"
	"time"

	"github.com/flyball/flyball/internal/controller"
	"github.com/flyball/flyball/internal/testkit"
)

func TestStatusSaysThatARefusedEditIsNotInForce(t *testing.T) {
	for _, refused := range []bool{false, true} {
		var out strings.Builder
		testkit.Must(t, printStatus(&out, controller.Status{Controller: true, FileRefused: refused}, time.Now()))
		if strings.Contains(out.String(), "POLICY FILE REFUSED") != refused {
			t.Errorf("with refused %v, the status is:\n%s", refused, &out)
		}
	}
}
