package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rocgo/rocgo/internal/tinyllama"
)

const (
	modelFile = "tiny-llama.gguf"
	// With this seed no choice of a token is so near a tie that rounding decides it.
	modelSeed = 7
)

// runLlama has two cases, with flash attention on and off. Each wants the tokens that the CPU gives.
func runLlama(ctx context.Context, r *runner) error {
	if err := r.writeModel(); err != nil {
		return err
	}
	for _, flashAttention := range []string{"on", "off"} {
		want, _, err := r.generate(ctx, "none", flashAttention, generated)
		if err != nil {
			return fmt.Errorf("on the CPU: %w", err)
		}
		switch got, speed, err := r.generate(ctx, "ROCm0", flashAttention, generated); {
		case err != nil:
			r.tally.fail(err.Error())
		case got != want || len(strings.Fields(got)) < generated:
			r.tally.fail(fmt.Sprintf("with flash attention %s: %q, and on the CPU %q", flashAttention, got, want))
		default:
			r.tally.passed++
			fmt.Fprintf(os.Stderr, "llama.cpp on %s, flash attention %s: %.2f tokens a second\n", r.target, flashAttention, speed)
		}
	}
	return nil
}

func (r *runner) writeModel() error {
	return os.WriteFile(filepath.Join(r.work, modelFile), tinyllama.Model(modelSeed), 0o666)
}

const generated = 12 // tokens

// generate has a prompt that is long enough for matrix products, where each later token needs only vectors.
// It leaves out the warm-up, in which llama.cpp has a race between two streams.
func (r *runner) generate(ctx context.Context, device, flashAttention string, tokens int, variables ...string) (text string, speed float64, err error) {
	const prompt = "a b c d e f g h i j k l m n o p q r s t"
	command := slices.Concat(variables, []string{"llama-completion", "--offline", "-m", modelFile, "-dev", device, "-ngl", "99", "-c", "256", "-t", "1", "-fit", "off",
		"-fa", flashAttention, "-p", prompt, "-n", fmt.Sprint(tokens), "--temp", "0", "--ignore-eos", "-no-cnv", "--no-warmup", "--no-display-prompt"})
	speed, err = tinyllama.Generate(func() (log string, err error) {
		start := r.log.Len()
		text, err = r.output(ctx, command...)
		return string(r.log.Bytes()[start:]), err
	})
	return text, speed, err
}
