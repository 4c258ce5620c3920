// Package tinyllama writes a model for llama.cpp that is small enough for the simulator, and reads the log of its runs.
package tinyllama

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/x448/float16"
)

// The codes of GGUF version 3, for values and for tensors.
const (
	ggufUint32, ggufInt32, ggufFloat32, ggufString, ggufArray uint32 = 4, 5, 6, 8, 9

	tensorFloat32, tensorQ4 uint32 = 0, 2

	ggufAlignment = 32
	q4Block       = 32 // weights, which share a scale
)

// A gguf is a model's file while it is written.
type gguf struct {
	keys, tensors          uint64
	metadata, table, bytes []byte
	random                 *rand.Rand
}

// encode appends numbers, slices of numbers, and strings with their lengths.
func encode(to []byte, values ...any) []byte {
	for _, value := range values {
		if text, ok := value.(string); ok {
			to = append(binary.LittleEndian.AppendUint64(to, uint64(len(text))), text...)
			continue
		}
		var err error
		if to, err = binary.Append(to, binary.LittleEndian, value); err != nil {
			panic(err) // a type without a fixed size
		}
	}
	return to
}

func (g *gguf) set(key string, typeAndValue ...any) {
	g.keys++
	g.metadata = encode(encode(g.metadata, key), typeAndValue...)
}

func (g *gguf) beginTensor(name string, kind uint32, shape ...uint64) {
	g.tensors++
	g.bytes = aligned(g.bytes)
	g.table = encode(g.table, name+".weight", uint32(len(shape)), shape, kind, uint64(len(g.bytes)))
}

func aligned(b []byte) []byte { return append(b, make([]byte, -len(b)&(ggufAlignment-1))...) }

// addMatrix adds random 4-bit weights, scaled so that a product is about gain times as large as its input.
func (g *gguf) addMatrix(name string, inputs, outputs uint64, gain float64) {
	const deviation = 4.6 // of the numbers from -8 to 7
	g.beginTensor(name, tensorQ4, inputs, outputs)
	scale := float16.Fromfloat32(float32(gain / deviation / math.Sqrt(float64(inputs)))).Bits()
	for range inputs * outputs / q4Block {
		g.bytes = encode(g.bytes, scale|uint16(g.random.Uint32())&0x8000, g.random.Uint64(), g.random.Uint64())
	}
}

func (g *gguf) addNorm(name string, width uint64) {
	g.beginTensor(name, tensorFloat32, width)
	for range width {
		g.bytes = encode(g.bytes, 0.9+0.2*g.random.Float32())
	}
}

// addVocabulary adds the special tokens, and then words of one and two letters. It returns how many there are.
func (g *gguf) addVocabulary() uint64 {
	const normal, unknown, control, count = 1, 2, 3, 288
	tokens, kinds := encode(nil, "<unk>", "<s>", "</s>"), []int32{unknown, control, control}
	for word := 0; len(kinds) < count; word++ {
		text := fmt.Sprintf("\u2581%c", 'a'+word%26)
		if word >= 26 {
			text += fmt.Sprintf("%c", 'a'+word/26)
		}
		tokens, kinds = encode(tokens, text), append(kinds, normal)
	}
	g.set("tokenizer.ggml.model", ggufString, "llama")
	g.set("tokenizer.ggml.tokens", ggufArray, ggufString, uint64(count), tokens)
	g.set("tokenizer.ggml.token_type", ggufArray, ggufInt32, uint64(count), kinds)
	g.set("tokenizer.ggml.scores", ggufArray, ggufFloat32, uint64(count), make([]float32, count))
	return count
}

// Model returns a GGUF file with random weights.
func Model(seed uint64) []byte {
	const layers, width, hidden, heads, keyHeads = 2, 256, 512, 4, 2
	g := &gguf{random: rand.New(rand.NewPCG(seed, 0))}
	g.set("general.architecture", ggufString, "llama")
	g.set("llama.attention.layer_norm_rms_epsilon", ggufFloat32, float32(1e-5))
	for key, value := range map[string]uint32{
		"context_length": 4096, "block_count": layers, "embedding_length": width, "feed_forward_length": hidden,
		"attention.head_count": heads, "attention.head_count_kv": keyHeads, "rope.dimension_count": width / heads,
	} {
		g.set("llama."+key, ggufUint32, value)
	}
	words := g.addVocabulary()

	g.addMatrix("token_embd", width, words, math.Sqrt(width))
	for layer := range layers {
		block := fmt.Sprintf("blk.%d.", layer)
		g.addNorm(block+"attn_norm", width)
		g.addMatrix(block+"attn_q", width, width, 1)
		g.addMatrix(block+"attn_k", width, width/heads*keyHeads, 1)
		g.addMatrix(block+"attn_v", width, width/heads*keyHeads, 1)
		g.addMatrix(block+"attn_output", width, width, 1)
		g.addNorm(block+"ffn_norm", width)
		g.addMatrix(block+"ffn_gate", width, hidden, 1)
		g.addMatrix(block+"ffn_up", width, hidden, 1)
		g.addMatrix(block+"ffn_down", hidden, width, 1)
	}
	g.addNorm("output_norm", width)
	g.addMatrix("output", width, words, 3)

	header := encode([]byte("GGUF"), uint32(3), g.tensors, g.keys)
	return slices.Concat(aligned(slices.Concat(header, g.metadata, g.table)), aligned(g.bytes))
}
