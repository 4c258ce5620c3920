// Package config turns a sim URI into the description of a machine.
package config

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rocgo/rocgo/internal/setting"
	"github.com/rocgo/rocgo/kfd"
)

// Scheme is the name under which the simulator registers.
const Scheme = "sim"

// Peer is how the GPUs of a machine reach each other's VRAM.
type Peer string

// The values of the option peer.
const (
	PeerXGMI Peer = "xgmi"
	PeerPCIe Peer = "pcie"
	PeerNone Peer = "none"
)

// AutoLag is the value of Lag that holds work back now and then.
const AutoLag time.Duration = -1

// Config describes a machine. Equal values describe the same one.
type Config struct {
	Model    *Model
	Name     string
	GPUs     int
	VRAM     uint64
	GTT      uint64
	SmallBAR bool
	APU      bool
	Peer     Peer
	Atomics  bool // the host completes PCIe atomics

	Topology           string // the path of a capture, which takes the place of Model, GPUs, VRAM, SmallBAR, APU and Peer
	NoRender, NoAccess GPUSet // whose render nodes are missing, and may not be opened
	Faults             Faults

	Minor       uint32 // of the KFD interface version
	SVM         bool
	OldSaveArea bool // the kernel undercounts the registers of gfx1151, and accepts no size but its own
	Queues      int  // for each GPU
	SDMAQueues  int  // for each GPU and kind of engine
	Events      int  // signal events

	Exceptions bool // the firmware can report a queue's errors to the driver
	Quirks     bool // it does what AMD's runtime puts up with, and few would expect
	ExactPolls bool // no SDMA poll ends early, whatever the model

	Cache          bool
	SystemAcquire  bool // every dispatch must acquire at system scope
	StrictMappings bool // the program maps through the driver, and is held to the rules of that
	Checks         Checks
	Count          bool // what each launch does
	SkipKernels    bool // a dispatch completes and does nothing
	Seed           uint64
	Lag            time.Duration
	Log, Costs     string // paths
	Quiet          bool   // violations are not printed
}

// defaults returns the values that the options have when they are not given.
// Those of svm, peer and sdma follow from other options of c.
func (c Config) defaults() Config {
	m := c.Model
	d := Config{
		Model: m, GPUs: 1, VRAM: m.VRAM, GTT: 128 << 30, APU: m.Integrated, Peer: PeerPCIe, Atomics: true,
		Minor: 17, SVM: c.Minor > 11, Queues: m.MaxQueues, SDMAQueues: maxSDMAQueues, Events: 4095,
		Exceptions: true, Cache: true, Seed: 1, Lag: AutoLag,
	}
	switch {
	case c.SmallBAR || c.APU:
		d.Peer = PeerNone
	case m.XGMIEngines > 0:
		d.Peer = PeerXGMI
	}
	return d
}

const maxSDMAQueues = 128

// An option reads one query parameter into a Config and prints it back.
type option struct {
	name, form string
	parse      func(c *Config, text string) bool
	format     func(c *Config) string
}

var options = []option{
	choice("acquire", "any", "system", func(c *Config) *bool { return &c.SystemAcquire }),
	choice("apu", "off", "on", func(c *Config) *bool { return &c.APU }),
	choice("atomics", "off", "on", func(c *Config) *bool { return &c.Atomics }),
	choice("bar", "large", "small", func(c *Config) *bool { return &c.SmallBAR }),
	choice("cache", "off", "on", func(c *Config) *bool { return &c.Cache }),
	{"check", checksForm, parseChecks, formatChecks},
	text("costs", "the path of a file", func(c *Config) *string { return &c.Costs }),
	choice("count", "off", "on", func(c *Config) *bool { return &c.Count }),
	{"eintr", "0, or a number of at least 2", parseEINTR, func(c *Config) string { return strconv.Itoa(c.Faults.InterruptEvery) }},
	count("events", 0, 4095, func(c *Config) *int { return &c.Events }),
	choice("exceptions", "off", "on", func(c *Config) *bool { return &c.Exceptions }),
	count("fail", 0, math.MaxInt32, func(c *Config) *int { return &c.Faults.FailCall }),
	count("gpus", 1, 64, func(c *Config) *int { return &c.GPUs }),
	size("gtt", func(c *Config) *uint64 { return &c.GTT }),
	choice("kernels", "run", "skip", func(c *Config) *bool { return &c.SkipKernels }),
	{"kfd", "a version from 1.6 to 1.18", parseVersion, func(c *Config) string { return fmt.Sprint("1.", c.Minor) }},
	{"lag", "auto, or a duration from 0 to 1s such as 5ms", parseLag, formatLag},
	text("log", "the path of a file", func(c *Config) *string { return &c.Log }),
	count("lose", 0, math.MaxInt32, func(c *Config) *int { return &c.Faults.LoseEvery }),
	text("machine", "a name", func(c *Config) *string { return &c.Name }),
	choice("mappings", "any", "strict", func(c *Config) *bool { return &c.StrictMappings }),
	{"merge", "a duration from 0 to 1s such as 5ms", parseMerge, func(c *Config) string { return c.Faults.MergeWithin.String() }},
	gpuSet("noaccess", func(c *Config) *GPUSet { return &c.NoAccess }),
	gpuSet("norender", func(c *Config) *GPUSet { return &c.NoRender }),
	{"peer", "xgmi, pcie or none", parsePeer, func(c *Config) string { return string(c.Peer) }},
	choice("polls", "real", "exact", func(c *Config) *bool { return &c.ExactPolls }),
	count("queues", 0, 255, func(c *Config) *int { return &c.Queues }),
	choice("quirks", "off", "on", func(c *Config) *bool { return &c.Quirks }),
	choice("savearea", "new", "old", func(c *Config) *bool { return &c.OldSaveArea }),
	count("sdma", 0, maxSDMAQueues, func(c *Config) *int { return &c.SDMAQueues }),
	{"seed", "an unsigned 64-bit number", parseSeed, func(c *Config) string { return strconv.FormatUint(c.Seed, 10) }},
	choice("svm", "off", "on", func(c *Config) *bool { return &c.SVM }),
	text("topology", "the path of a capture", func(c *Config) *string { return &c.Topology }),
	choice("violations", "print", "quiet", func(c *Config) *bool { return &c.Quiet }),
	size("vram", func(c *Config) *uint64 { return &c.VRAM }),
}

// ParseURI reads a URI such as sim://gfx1100?gpus=2.
func ParseURI(uri string) (Config, error) {
	u, err := url.Parse(setting.Clean(uri))
	if err != nil {
		return Config{}, fmt.Errorf("sim: %w: %w", kfd.ErrBadURI, err)
	}
	if u.Scheme == "" && strings.EqualFold(u.Path, Scheme) {
		u.Scheme, u.Path = Scheme, ""
	}
	return Parse(u)
}

// Parse reads a parsed URI.
func Parse(u *url.URL) (Config, error) {
	c, err := parse(u)
	if err != nil {
		return Config{}, fmt.Errorf("sim: %w: %w", kfd.ErrBadURI, err)
	}
	return c, nil
}

func parse(u *url.URL) (Config, error) {
	if u.Scheme != Scheme || u.Opaque != "" || u.User != nil || u.Fragment != "" || (u.Path != "" && u.Path != "/") {
		return Config{}, fmt.Errorf("%q is not of the form sim://TARGET?OPTION=VALUE&OPTION=VALUE", u)
	}
	model, err := findModel(u.Host)
	if err != nil {
		return Config{}, err
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return Config{}, fmt.Errorf("options %q: %w", u.RawQuery, err)
	}
	// The first pass finds the options on which the defaults of others depend.
	c := Config{Model: model}.defaults()
	if err := c.apply(query); err != nil {
		return Config{}, err
	}
	c = c.defaults()
	if err := c.apply(query); err != nil {
		return Config{}, err
	}
	return c, c.check()
}

func findModel(target string) (*Model, error) {
	if target == "" {
		target = "gfx942"
	}
	var known []string
	for _, m := range models {
		if strings.EqualFold(m.Target, target) {
			return m, nil
		}
		known = append(known, m.Target)
	}
	return nil, fmt.Errorf("unknown target %q: want one of %s", target, strings.Join(known, ", "))
}

func (c *Config) apply(query url.Values) error {
	seen := make([]bool, len(options))
	for _, name := range slices.Sorted(maps.Keys(query)) {
		i := slices.IndexFunc(options, func(o option) bool { return strings.EqualFold(o.name, strings.TrimSpace(name)) })
		if i < 0 {
			var known []string
			for _, o := range options {
				known = append(known, o.name)
			}
			return fmt.Errorf("unknown option %q: want one of %s", name, strings.Join(known, ", "))
		}
		o, values := options[i], query[name]
		if seen[i] || len(values) > 1 {
			return fmt.Errorf("option %s is given more than once", o.name)
		}
		seen[i] = true
		if !o.parse(c, setting.Clean(values[0])) {
			return fmt.Errorf("option %s is %q: want %s", o.name, values[0], o.form)
		}
	}
	return nil
}

func (c *Config) check() error {
	switch m := c.Model; {
	case c.Topology != "" && (c.GPUs != 1 || c.VRAM != m.VRAM || c.SmallBAR || c.APU != m.Integrated || c.Peer != c.defaults().Peer):
		return fmt.Errorf("option topology takes the place of gpus, vram, bar, apu and peer")
	case c.Queues > m.MaxQueues:
		return fmt.Errorf("option queues is %d: want at most %d on %s", c.Queues, m.MaxQueues, m.Target)
	case c.Peer == PeerXGMI && m.XGMIEngines == 0:
		return fmt.Errorf("option peer is xgmi: want pcie or none on %s", m.Target)
	case c.Peer == PeerPCIe && c.SmallBAR:
		return fmt.Errorf("option peer is pcie, which needs bar=large")
	case c.APU && c.SmallBAR:
		return fmt.Errorf("option apu is on, which needs bar=large")
	}
	return nil
}

// String returns the shortest URI that describes c.
func (c Config) String() string {
	query, defaults := url.Values{}, c.defaults()
	for _, o := range options {
		if value := o.format(&c); value != o.format(&defaults) {
			query.Set(o.name, value)
		}
	}
	return (&url.URL{Scheme: Scheme, Host: c.Model.Target, RawQuery: query.Encode()}).String()
}

func choice(name, no, yes string, field func(*Config) *bool) option {
	return option{name, yes + " or " + no,
		func(c *Config, text string) bool {
			if on, ok := setting.ParseSwitch(text); ok && yes == "on" {
				text = map[bool]string{true: yes, false: no}[on]
			}
			*field(c) = strings.EqualFold(text, yes)
			return *field(c) || strings.EqualFold(text, no)
		},
		func(c *Config) string {
			if *field(c) {
				return yes
			}
			return no
		}}
}

func count(name string, least, most int, field func(*Config) *int) option {
	return option{name, fmt.Sprintf("a number from %d to %d", least, most),
		func(c *Config, text string) bool {
			n, err := strconv.Atoi(text)
			*field(c) = n
			return err == nil && least <= n && n <= most
		},
		func(c *Config) string { return strconv.Itoa(*field(c)) }}
}

func text(name, form string, field func(*Config) *string) option {
	return option{name, form,
		func(c *Config, text string) bool {
			*field(c) = text
			return text != ""
		},
		func(c *Config) string { return *field(c) }}
}

var units = []struct {
	suffix string
	bytes  uint64
}{{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10}, {"", 1}}

func size(name string, field func(*Config) *uint64) option {
	return option{name, "a size from 16MiB to 16TiB in whole pages, such as 512MiB or 4GiB",
		func(c *Config, text string) bool {
			*field(c), _ = setting.ParseSize(text)
			return 16<<20 <= *field(c) && *field(c) <= 16<<40 && *field(c)%4096 == 0
		},
		func(c *Config) string {
			i := 0
			for *field(c)%units[i].bytes != 0 {
				i++
			}
			return fmt.Sprint(*field(c)/units[i].bytes, units[i].suffix)
		}}
}

func parseVersion(c *Config, text string) bool {
	digits, ok := strings.CutPrefix(text, "1.")
	minor, err := strconv.ParseUint(digits, 10, 32)
	c.Minor = uint32(minor)
	return ok && err == nil && 6 <= minor && minor <= 18
}

func parseLag(c *Config, text string) bool {
	if strings.EqualFold(text, "auto") {
		c.Lag = AutoLag
		return true
	}
	lag, err := time.ParseDuration(text)
	c.Lag = lag
	return err == nil && 0 <= lag && lag <= time.Second
}

func formatLag(c *Config) string {
	if c.Lag == AutoLag {
		return "auto"
	}
	return c.Lag.String()
}

func parsePeer(c *Config, text string) bool {
	c.Peer = Peer(strings.ToLower(text))
	return c.Peer == PeerXGMI || c.Peer == PeerPCIe || c.Peer == PeerNone
}

func parseSeed(c *Config, text string) bool {
	seed, err := strconv.ParseUint(text, 10, 64)
	c.Seed = seed
	return err == nil
}
