package hipapi

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rocgo/rocgo/amd"
)

// tracer writes the Chrome trace event format as events come. The host is
// process 0, with a thread for each call in progress at once. Device n is process
// n+1, with a thread for each stream.
type tracer struct {
	origin time.Time

	mu     sync.Mutex
	out    *bufio.Writer // keeps the first error; nil once closed
	events int
	lanes  []bool           // in use
	named  map[track]string // with the label that it had
}

// laneShift is where a thread's number has the lane on which a graph's branch runs.
const laneShift = 29

type track struct {
	Process int    `json:"pid"`
	Thread  uint64 `json:"tid"`
}

type traceEvent struct {
	Name  string `json:"name"`
	Phase string `json:"ph"`
	track
	Start    float64        `json:"ts"` // microseconds
	Duration float64        `json:"dur"`
	Args     map[string]any `json:"args,omitempty"`
}

func newTracer(w io.Writer) *tracer {
	return &tracer{origin: time.Now(), out: bufio.NewWriter(w), named: make(map[track]string)}
}

type tracedCall struct {
	op    string
	lane  int
	start time.Time
}

func (t *tracer) beginCall(op string) tracedCall {
	t.mu.Lock()
	defer t.mu.Unlock()
	lane := slices.Index(t.lanes, false)
	if lane < 0 {
		lane, t.lanes = len(t.lanes), append(t.lanes, false)
	}
	t.lanes[lane] = true
	return tracedCall{op, lane, time.Now()}
}

func (t *tracer) endCall(c tracedCall) {
	end := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lanes[c.lane] = false
	t.span(track{0, uint64(c.lane) + 1}, "", c.op, c.start, end, nil)
}

func (t *tracer) activity(a amd.Activity) {
	t.mu.Lock()
	defer t.mu.Unlock()
	args := map[string]any{"destination": a.Dst, "source": a.Src}
	maps.DeleteFunc(args, func(_ string, label any) bool { return label == "" })
	for name, count := range a.Counts {
		args[name] = count
	}
	t.span(track{a.Device + 1, a.Queue.ID | uint64(a.Lane)<<laneShift}, a.Queue.Label, a.Name, a.Start, a.End, args)
}

func (t *tracer) span(on track, label, name string, start, end time.Time, args map[string]any) {
	if t.out == nil {
		return
	}
	if old, named := t.named[on]; !named || old != label {
		t.named[on] = label
		process, thread := "host", fmt.Sprintf("calls %d", on.Thread)
		if on.Process > 0 {
			process, thread = fmt.Sprintf("device %d", on.Process-1), fmt.Sprintf("stream %d", on.Thread&(1<<laneShift-1))
		}
		if lane := on.Thread >> laneShift; lane > 0 {
			thread += fmt.Sprintf(", branch %d", lane)
		}
		if label != "" {
			thread += ": " + label
		}
		t.write(traceEvent{Name: "process_name", Phase: "M", track: on, Args: map[string]any{"name": process}})
		t.write(traceEvent{Name: "thread_name", Phase: "M", track: on, Args: map[string]any{"name": thread}})
	}
	t.write(traceEvent{Name: name, Phase: "X", track: on, Start: microseconds(start.Sub(t.origin)), Duration: microseconds(end.Sub(start)), Args: args})
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func (t *tracer) write(e traceEvent) {
	separator := ",\n"
	t.events++
	if t.events == 1 {
		separator = "[\n"
	}
	text, _ := json.Marshal(e) // strings and finite numbers always encode
	_, _ = t.out.WriteString(separator)
	_, _ = t.out.Write(text)
}

func (t *tracer) close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	out := t.out
	t.out = nil
	if out == nil {
		return nil
	}
	if t.events == 0 {
		_, _ = out.WriteString("[")
	}
	_, _ = out.WriteString("\n]\n")
	if err := out.Flush(); err != nil {
		return fmt.Errorf("writing the trace: %w", err)
	}
	return nil
}
