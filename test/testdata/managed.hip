#include "rocgo.h"

__attribute__((managed)) int total = 40;

extern "C" __global__ void add(int n) { total += n; }
