// Package opscounts has a benchmark that counts what the kernels of package ops do, beside those of
// rocBLAS and rocPRIM on the same simulated GPU. docs/guide/operations.md has the command and the results.
package opscounts
