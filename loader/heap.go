package loader

import "container/heap"

// heapSlot is an element's sort key and its place in a minHeap.
type heapSlot struct {
	key      int64
	position int // index plus one; zero outside a heap
}

func (s *heapSlot) slot() *heapSlot { return s }

// minHeap keeps the element with the smallest key at index 0.
type minHeap[T interface{ slot() *heapSlot }] []T

func (h *minHeap[T]) add(element T)    { heap.Push(h, element) }
func (h *minHeap[T]) remove(element T) { heap.Remove(h, element.slot().position-1) }

func (h *minHeap[T]) Len() int           { return len(*h) }
func (h *minHeap[T]) Less(a, b int) bool { return (*h)[a].slot().key < (*h)[b].slot().key }

func (h *minHeap[T]) Swap(a, b int) {
	all := *h
	all[a], all[b] = all[b], all[a]
	all[a].slot().position, all[b].slot().position = a+1, b+1
}

func (h *minHeap[T]) Push(element any) {
	*h = append(*h, element.(T))
	element.(T).slot().position = len(*h)
}

func (h *minHeap[T]) Pop() any {
	last := len(*h) - 1
	element := (*h)[last]
	element.slot().position = 0
	clear((*h)[last:])
	*h = shrink((*h)[:last])
	return element
}

// shrink gives back the memory that a burst left in a slice that is now empty.
func shrink[T any](s []T) []T {
	if len(s) == 0 && cap(s) > 1024 {
		return nil
	}
	return s
}
