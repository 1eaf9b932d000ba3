package limiter

import (
	"os"
	"strconv"
)

func knob(name string, v float64) float64 {
	if s := os.Getenv(name); s != "" {
		v, _ = strconv.ParseFloat(s, 64)
	}
	return v
}

var (
	upGain       = knob("UG", 0.4)
	doubts       = knob("ND", 3)
	dipMin       = knob("DM", 3)
	dipMinUnsure = knob("DU", 8)
	clip         = knob("CL", 0.5)
	useAll       = knob("UA", 1)
	firstStep    = knob("F1", 0.05)
	tailSigmas   = knob("Z", 4.5)
	ceilingShare = knob("CS", 0.45)
	busyMargin   = knob("M", 1.25)
	gain         = knob("G", 0.2)
	precision    = knob("PR", 0.1)
	roomSigmas   = knob("RS", 4)
	confidence   = knob("CF", 2.5)
	spare        = knob("SP", 1)
	deep         = knob("DP", 0.5)
	memory       = knob("ME", 500)
	roomShare    = knob("RM", 0.6)
	minCount     = knob("MC", 16)
	floorMargin  = knob("FM", 1.15)
	floorSpare   = knob("FS", 0.5)
	harmless     = knob("HL", 0)
	block        = knob("BL", 200)
	dipDepth     = knob("DD", 0.8)
	dipEvery     = knob("DE", 64)
	dipSooner    = knob("DS", 8)
	dipLength    = knob("DL", 2)
	farOver      = knob("FO", 1.3)
	tailBlocks   = knob("TB", 8)
	doubt        = knob("DO", 0.5)
	maxCount     = knob("XC", 400)
	resWeight    = knob("RW", 1)
	calmShare    = knob("CA", 0.05)
	fade         = knob("FD", 0.85)
	shift        = knob("SF", 0.2)
	roundUp      = knob("RU", 0.3)
	sure         = knob("SU", 30)
	forget       = knob("FG", 0.02)
)

var debug, ids = knob("D", 0), 0
