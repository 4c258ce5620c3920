package config

import (
	"strings"
	"testing"
)

var spellings = map[string]string{
	"sim":                                    "sim://gfx942",
	"SIM://":                                 "sim://gfx942",
	"sim://GFX90A/?GPUs=2&bar=LARGE&seed=1":  "sim://gfx90a?gpus=2",
	"sim://?vram=524288kib&gtt=1024+GiB":     "sim://gfx942?gtt=1TiB&vram=512MiB",
	"sim://?check=ALL&count=1":               "sim://gfx942?check=all&count=on",
	"sim://?check=Races,+bounds":             "sim://gfx942?check=bounds%2Craces",
	"sim://?check=all,-leaks":                "sim://gfx942?check=bounds%2Cuninit%2Craces",
	"sim://?check=-leaks":                    "sim://gfx942?check=bounds%2Cuninit%2Craces",
	"sim://?check=off":                       "sim://gfx942",
	"sim://?kfd=1.11&svm=off":                "sim://gfx942?kfd=1.11",
	"sim://?kfd=1.11&svm=on":                 "sim://gfx942?kfd=1.11&svm=on",
	"sim://gfx1100?bar=small&peer=none":      "sim://gfx1100?bar=small",
	"sim://?bar=small&peer=xgmi":             "sim://gfx942?bar=small&peer=xgmi",
	"sim://?lag=0&log=/a%20b&machine=x&":     "sim://gfx942?lag=0s&log=%2Fa+b&machine=x",
	"sim://gfx1201?acquire=system&lag=auto":  "sim://gfx1201?acquire=system",
	"sim://?sdma=0&events=0&queues=1&apu=on": "sim://gfx942?apu=on&events=0&queues=1&sdma=0",
}

var refusals = map[string]string{
	"kfd":                            "not of the form sim://TARGET",
	"sim://gfx942/x":                 "not of the form sim://TARGET",
	"sim://gfx900":                   `unknown target "gfx900": want one of gfx906, gfx90a, gfx942`,
	"sim://?gpu=2":                   `unknown option "gpu": want one of acquire, apu`,
	"sim://?check=race":              `option check is "race": want all, none, or a list of bounds, uninit, races and leaks`,
	"sim://?check=":                  "option check",
	"sim://?gpus=0":                  `option gpus is "0": want a number from 1 to 64`,
	"sim://?gpus=1&GPUS=2":           "option gpus is given more than once",
	"sim://?gpus=1;bar=small":        "semicolon",
	"sim://?vram=4gigs":              `option vram is "4gigs": want a size`,
	"sim://?vram=16777217":           "in whole pages",
	"sim://?vram=16777217TiB":        "want a size",
	"sim://?bar":                     `option bar is "": want small or large`,
	"sim://?kfd=1.5":                 "want a version from 1.6 to 1.18",
	"sim://?kfd=2.11":                "want a version from 1.6 to 1.18",
	"sim://?lag=-1ns":                "option lag",
	"sim://?seed=-1":                 "option seed",
	"sim://gfx1100?queues=128":       "want at most 127",
	"sim://gfx1100?peer=xgmi":        "want pcie or none",
	"sim://?peer=pcie&bar=small":     "needs bar=large",
	"sim://gfx1100?apu=on&bar=small": "needs bar=large",
}

func TestCanonicalForm(t *testing.T) {
	for uri, want := range spellings {
		if c, err := ParseURI(uri); err != nil {
			t.Errorf("%q: %v", uri, err)
		} else if c.String() != want {
			t.Errorf("%q is %q, want %q", uri, c, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for uri, want := range refusals {
		if _, err := ParseURI(uri); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", uri, err, want)
		}
	}
}

func FuzzParseURI(f *testing.F) {
	for _, seeds := range []map[string]string{spellings, refusals} {
		for uri := range seeds {
			f.Add(uri)
		}
	}
	f.Fuzz(func(t *testing.T, uri string) {
		c, err := ParseURI(uri)
		if err != nil {
			return
		}
		if again, err := ParseURI(c.String()); err != nil || again != c {
			t.Errorf("%q prints as %q, which parses to %+v, %v", uri, c, again, err)
		}
	})
}

// The sizes of gfx942, gfx950 and gfx1201 are those that real boards show in sysfs. AMD's
// runtime asks for the others.
func TestSaveArea(t *testing.T) {
	want := map[string][3]uint32{
		"gfx906": {20480, 20910080, 20975616},
		"gfx90a": {36864, 63508480, 63639552}, "gfx942": {12288, 23203840, 186019840}, "gfx1030": {28672, 27881472, 27963392},
		"gfx1100": {40960, 46047232, 46145536}, "gfx1201": {28672, 30699520, 30765056},
		"gfx950": {12288, 22687744, 181829632}, "gfx1151": {16384, 19185664, 19226624},
	}
	for _, m := range models {
		s := m.SaveArea()
		if got := [3]uint32{s.ControlStack, s.Context, AlignUp((s.Context+s.Debug)*m.XCCs, 4096)}; got != want[m.Target] {
			t.Errorf("%s: got %v, want %v", m.Target, got, want[m.Target])
		}
	}
}
