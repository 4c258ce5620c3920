// Package ops has ready-made kernels: matrix products, reductions, scans, sorting, top-k, conversion
// and gather. They are embedded for every supported GPU, and a device loads them at their first use.
//
// Each function checks its arguments, enqueues its work on a stream and returns, so it can be
// captured in a graph. Results come first among the arguments, as in copy. They must not overlap
// an input unless the function says so. Workspace comes from the default pool of the stream's
// device, and goes back there in the stream's order. All functions are safe for concurrent use.
//
// The same inputs give the same bits, wherever they lie in memory. Only a matrix product can differ
// between kinds of GPU. In comparisons, -0 equals +0. docs/guide/operations.md has more.
package ops
