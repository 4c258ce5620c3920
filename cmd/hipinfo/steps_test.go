package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocgo/rocgo/internal/gpucc"
	"github.com/rocgo/rocgo/internal/testenv"
	"github.com/rocgo/rocgo/kfd/sim"
)

func freshMachine(t *testing.T, uri string) string {
	machine, err := sim.Fresh(uri)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(func() { must(t, machine.Close()) })
	return machine.URI()
}

func TestLongFullSelftest(t *testing.T) {
	testenv.Long(t)
	for _, machine := range append([]string{"gfx90a?gpus=2&kfd=1.11", "gfx906?gpus=2&kfd=1.11&quirks=on", "gfx1030?gpus=2&bar=small&sdma=1&atomics=off", "gfx1100?apu=on"}, gpucc.Simulated...) {
		t.Run(machine, func(t *testing.T) {
			s := selftest{steps: fullSteps, timeout: 2 * time.Minute}
			if s.run(t.Context(), freshMachine(t, "sim://"+machine)); !s.result.OK {
				t.Error(s.result.verdict())
			}
		})
	}
}

func TestLongFullSelftestUnderVariables(t *testing.T) {
	testenv.Long(t)
	t.Setenv("HIP_LAUNCH_BLOCKING", "1")
	t.Setenv("HSA_ENABLE_SDMA", "0")
	t.Setenv("HSA_XNACK", "1")
	t.Setenv("GPU_MAX_HW_QUEUES", "1")
	s := selftest{steps: fullSteps, timeout: 2 * time.Minute}
	if s.run(t.Context(), freshMachine(t, "sim://gfx90a?gpus=2")); !s.result.OK {
		t.Error(s.result.verdict())
	}
}

func TestFirstFailureIsNamedAndReported(t *testing.T) {
	t.Setenv("USER", "ann")
	t.Setenv("HSA_XNACK", "0")
	t.Setenv("API_TOKEN", "secret")
	host, err := os.Hostname()
	must(t, err)
	s := selftest{steps: []step{
		{name: "right", run: checkGrids},
		{name: "absent", run: func(p *probe) { p.check(errNotApplicable) }},
		{name: "wrong", run: func(p *probe) {
			t := p.twin(1 << 16)
			p.launchMix(p.NullStream(), t, 0x5a17)
			p.verify("/home/ann/on/"+host, t)
		}},
		{name: "crash", run: func(*probe) { panic("oh") }},
	}}
	path := filepath.Join(t.TempDir(), "report.json")
	must(t, s.runAndReport(t.Context(), freshMachine(t, "sim://gfx90a?machine=ann"), path))
	got := fmt.Sprint(convert(s.result.Devices[0].Steps, func(s stepTest) status { return s.Status }), " ", s.result.verdict())
	if want := "[ok skipped failed failed] FAILED: device 0, first at wrong: /home/ann/on/"; !strings.HasPrefix(got, want) {
		t.Errorf("got %s, want %s", got, want)
	}

	text, err := os.ReadFile(path)
	must(t, err)
	for _, private := range []string{"/ann", "on/" + host, "secret"} {
		if bytes.Contains(text, []byte(private)) {
			t.Errorf("the report has %q", private)
		}
	}
	type line struct{ Step, What, Words string }
	var report struct {
		Versions        versions
		Environment     []string
		Topology        map[string]string
		Ioctls, Packets []line
	}
	must(t, json.Unmarshal(text, &report))
	if report.Versions.KFD != "1.17" || !slices.Contains(report.Environment, `HSA_XNACK="0"`) ||
		!strings.Contains(report.Topology["nodes/1/properties"], "gfx_target_version 90010") {
		t.Errorf("the report does not describe the machine:\n%.2000s", text)
	}
	for _, list := range [][]line{report.Ioctls, report.Packets} {
		if len(list) == 0 || len(list) > journalLength || list[len(list)-1].Step != "device 0, wrong" {
			t.Errorf("the journal does not end at the first failure: %v", list)
		}
	}
	// A dispatch is of type 2, and has its group's size and its grid's in words 1 to 3.
	isMix := func(l line) bool { return strings.HasPrefix(l.Words[6:], "02 00010100 00000001 00010000") }
	if !slices.ContainsFunc(report.Packets, isMix) || !slices.ContainsFunc(report.Packets, func(l line) bool { return strings.HasPrefix(l.What, "SDMA") }) {
		t.Errorf("the launch or the copies are not among %v", report.Packets)
	}
}

func TestTimeLimitEndsAStepThatHangs(t *testing.T) {
	hang := func(p *probe) {
		p.holdFor(p.NullStream(), time.Hour)
		p.check(p.Free(p.alloc(1)))
	}
	s := selftest{timeout: 200 * time.Millisecond, steps: []step{{name: "hang", run: hang}, saxpyStep}}
	s.run(t.Context(), freshMachine(t, "sim://gfx90a"))
	if got := s.result.verdict(); !strings.Contains(got, "first at hang: not finished after 200ms") || len(s.result.Devices[0].Steps) != 1 {
		t.Error(got)
	}
}

func TestRedactor(t *testing.T) {
	t.Setenv("USER", "ann")
	t.Setenv("HOME", "/home/bo.b")
	const text, want = "cannot open /home/ann/ann/x?log=%2Fbo.b%2Fy in 6.12-Ann", "cannot open /home/***/***/x?log=%2F***%2Fy in 6.12-***"
	if got := newRedactor()(text); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPlot(t *testing.T) {
	r := benchReport{
		machine: machine{Simulated: true}, Target: "<gfx&>", Sizes: []int{1 << 10, 1 << 15, 1 << 20},
		Copies: []copySeries{{"up", []float64{1, 10, 100}}},
	}
	var plot struct {
		Text []string `xml:"text"`
		Line struct {
			Points string `xml:"points,attr"`
		} `xml:"polyline"`
	}
	must(t, xml.Unmarshal(r.svg(), &plot))
	if plot.Text[0] != "Copy bandwidth of <gfx&>, in GB/s (simulated)" || plot.Line.Points != "70.0,380.0 345.0,215.0 620.0,50.0 " {
		t.Errorf("got %+v", plot)
	}
	r.Sizes, r.Copies[0].GBps = r.Sizes[:1], []float64{1}
	if svg := r.svg(); bytes.Contains(svg, []byte("NaN")) {
		t.Errorf("one point gave %s", svg)
	}
}

func TestProgress(t *testing.T) {
	var out bytes.Buffer
	for _, bar := range []*progress{{}, {out: &out, columns: 36, total: 2}} {
		bar.begin("one")
		bar.begin("second")
		bar.clear()
	}
	const want = "\r\x1b[K[                        ] 1/2 one\r\x1b[K[============            ] 2/2 seco\r\x1b[K"
	if out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
