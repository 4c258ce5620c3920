package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A job is one operation on one side.
type job struct {
	side      side
	operation string
}

// A figure is the best of some processes. A busy machine only ever adds time, and so do a
// runtime's own spinning threads where they keep the simulated GPU from a CPU.
type figure struct {
	best float64
	// spread is how far the median lies above that, as a part of it.
	spread float64
}

func figureOf(samples []float64) figure {
	best := slices.Min(samples)
	return figure{best, quantile(samples, 0.5)/best - 1}
}

func quantile(samples []float64, q float64) float64 {
	return slices.Sorted(slices.Values(samples))[int(q*float64(len(samples)-1))]
}

// alternate runs the jobs in turn, so that a slow spell of the machine hits all.
func (b *bench) alternate(ctx context.Context, jobs ...job) ([]figure, error) {
	samples := make([][]float64, len(jobs))
	for range b.rounds {
		for i, j := range jobs {
			sample, err := b.measure(ctx, j)
			if err != nil {
				return nil, fmt.Errorf("%s with %s: %w", j.operation, j.side.name, err)
			}
			samples[i] = append(samples[i], sample)
		}
	}
	figures := make([]figure, len(jobs))
	for i := range jobs {
		figures[i] = figureOf(samples[i])
	}
	return figures, nil
}

// measure runs one process. It fails if that prints any error, as it does for a
// violation of the simulator's rules.
func (b *bench) measure(ctx context.Context, j job) (sample float64, err error) {
	object, err := b.codeObject(ctx, j.operation)
	if err != nil {
		return 0, err
	}
	operation, read := j.operation, readBatches
	if strings.HasPrefix(operation, startTime) {
		operation, read = startTime, j.watchStart
	}
	var complaints bytes.Buffer
	command := slices.Concat(j.side.loader, []string{j.side.program, operation, object, strconv.FormatInt(b.duration.Milliseconds(), 10)})
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), j.side.environment...), &complaints
	sample, err = read(cmd)
	if text := strings.TrimSpace(leakAtExit.ReplaceAllString(complaints.String(), "")); err != nil || text != "" {
		return 0, errors.Join(err, errors.New(text))
	}
	return sample, nil
}

// leakAtExit is what Debian's build of AMD's runtime says of its own signals.
var leakAtExit = regexp.MustCompile(`Warning: Resource leak detected by SharedSignalPool.*`)

// readBatches returns the lowest decile of a worker's batches, which are those that nothing has disturbed.
func readBatches(cmd *exec.Cmd) (float64, error) {
	output, err := cmd.Output()
	if err != nil {
		return 0, err
	}
	return lowestDecile(string(output))
}

func lowestDecile(batches string) (float64, error) {
	var costs []float64
	for field := range strings.FieldsSeq(batches) {
		cost, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return 0, err
		}
		if cost <= 0 {
			return 0, fmt.Errorf("a batch cost %s, which cannot be: the clock may be too coarse", field)
		}
		costs = append(costs, cost)
	}
	if len(costs) == 0 {
		return 0, errors.New("the worker printed nothing")
	}
	return quantile(costs, 0.1), nil
}

// watchStart looks at a worker when it tells of its first finished copy.
func (j job) watchStart(cmd *exec.Cmd) (sample float64, err error) {
	goOn, err1 := cmd.StdinPipe()
	output, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	_, err = bufio.NewReader(output).ReadString('\n')
	switch elapsed := time.Since(start); {
	case err != nil:
	case j.operation == startMemory:
		sample, err = peakResident(cmd.Process.Pid)
	case j.operation == startDisk:
		sample, err = sizeOnDisk(cmd.Process.Pid, j.side.shipped)
	default:
		sample = float64(elapsed)
	}
	return sample, errors.Join(err, goOn.Close(), cmd.Wait())
}
