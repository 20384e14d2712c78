package objects

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
)

var podHashSeed = maphash.MakeSeed()

// podsByHash has decoded pods by the hash of their JSON.
type podsByHash map[uint64]*Pod

// PodListParser reads a node's list of pods again and again. It decodes only the pods whose JSON was not in the
// previous list, so lists share pods, and callers must not modify them. The zero value is ready, and it is safe for
// concurrent use.
type PodListParser struct {
	previous atomic.Value // It holds a podsByHash.
}

// Parse reads a PodList or List one pod at a time, since most of it is of no use here. It returns the pods in order of
// UID.
func (p *PodListParser) Parse(r io.Reader) (*Pods, error) {
	// These options accept what encoding/json accepts.
	decoder := jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	opening, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	if opening.Kind() != '{' {
		return nil, errors.New("not a list of Pods")
	}
	var pods *Pods
	for hasMore(decoder, '}') {
		key, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		if key.String() == "items" {
			pods, err = p.parseItems(decoder)
		} else {
			err = decoder.SkipValue()
		}
		if err != nil {
			return nil, err
		}
	}
	_, err = decoder.ReadToken()
	if err != nil {
		return nil, fmt.Errorf("the list is cut short: %w", err)
	}
	if pods == nil {
		return nil, errors.New("items: missing, so this is not a list of Pods")
	}
	return pods, nil
}

func (p *PodListParser) parseItems(decoder *jsontext.Decoder) (*Pods, error) {
	opening, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	pods := &Pods{}
	if opening.Kind() == 'n' { // A kubelet without pods sends null.
		return pods, nil
	}
	if opening.Kind() != '[' {
		return nil, errors.New("items: not a list")
	}
	previous, _ := p.previous.Load().(podsByHash)
	current := make(podsByHash, len(previous))
	for hasMore(decoder, ']') {
		pod, hash, err := readPod(decoder, previous)
		if err != nil {
			return nil, fmt.Errorf("items[%d]: %w", len(pods.Items), err)
		}
		current[hash] = pod
		pods.Items = append(pods.Items, pod)
	}
	_, err = decoder.ReadToken()
	if err != nil {
		return nil, fmt.Errorf("the list is cut short: %w", err)
	}
	p.previous.Store(current)
	// The kubelet's order changes from call to call. The sort is stable, since the last of two pods with one UID counts.
	slices.SortStableFunc(pods.Items, func(a, b *Pod) int { return strings.Compare(a.UID(), b.UID()) })
	return pods, nil
}

// hasMore reports whether the open object or array has another element. After an error it reports false, and the
// decoder's next read returns that error.
func hasMore(decoder *jsontext.Decoder, closing jsontext.Kind) bool {
	next := decoder.PeekKind()
	return next != closing && next != 0
}

// readPod returns the next pod and the hash of its JSON.
func readPod(decoder *jsontext.Decoder, known podsByHash) (*Pod, uint64, error) {
	text, err := decoder.ReadValue()
	if err != nil {
		return nil, 0, err
	}
	hash := maphash.Bytes(podHashSeed, text)
	if pod := known[hash]; pod != nil {
		return pod, hash, nil
	}
	pod := &Pod{}
	if err := json.Unmarshal(text, pod); err != nil {
		return nil, 0, err
	}
	if pod.Metadata.Name == "" {
		return nil, 0, errors.New("metadata.name: missing")
	}
	return pod, hash, nil
}
