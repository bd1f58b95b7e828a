package pgtree

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void trim(void) { malloc_trim(0); }
#else
static void trim(void) {}
#endif
*/
import "C"

// returnParserMemory gives the system what the parser has freed. The C library would keep it for each thread.
func returnParserMemory() { C.trim() }
