package vgpu

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// These are the annotations of a Node that describe its cards.
const (
	hamiCardsKey    = "hami.io/node-nvidia-register"
	hamiCordonKey   = "hami.io/device-cordon"
	volcanoCardsKey = "volcano.sh/node-vgpu-register"
)

// MaxCards is the most cards that a node, or one pod, may have.
const MaxCards = 1024

// InRange returns the nearest number of slots, MiB or cores that an annotation could have.
func InRange(amount int64) int64 { return min(max(0, amount), math.MaxInt32) }

// NodeAnnotations has the annotations of a Node that this package reads. It decodes from the Node's JSON.
type NodeAnnotations struct {
	HAMiCards    string `json:"hami.io/node-nvidia-register,omitempty"`
	HAMiCordon   string `json:"hami.io/device-cordon,omitempty"`
	VolcanoCards string `json:"volcano.sh/node-vgpu-register,omitempty"`
}

// OfNode picks them from all of a Node's annotations.
func OfNode(all map[string]string) NodeAnnotations {
	return NodeAnnotations{HAMiCards: all[hamiCardsKey], HAMiCordon: all[hamiCordonKey], VolcanoCards: all[volcanoCardsKey]}
}

// card is one entry of an annotation. The JSON names are HAMi's.
type card struct {
	UUID      string `json:"id"`
	Slots     int32  `json:"count"`
	MemoryMiB int32  `json:"devmem"`
	Cores     int32  `json:"devcore"`
	Model     string `json:"type"`
	Healthy   bool   `json:"health"`
	Mode      string `json:"mode"`
}

// Cards returns the node's cards. An annotation that cannot be read gives one card without a UUID, which stands for
// cards of which nothing is known.
func (a NodeAnnotations) Cards() []*headroomv1.VGPUCard {
	var cards []*headroomv1.VGPUCard
	if a.HAMiCards != "" {
		parsed, err := parseHAMiCards(a.HAMiCards)
		cards = append(cards, describe(HAMi, parsed, err)...)
	}
	for cordoned := range strings.SplitSeq(a.HAMiCordon, ",") {
		for _, c := range cards {
			c.Cordoned = c.Cordoned || c.Uuid == strings.TrimSpace(cordoned) && c.Uuid != ""
		}
	}
	if a.VolcanoCards != "" {
		parsed, err := parseEntries(a.VolcanoCards, parseVolcanoCard)
		cards = append(cards, describe(Volcano, parsed, err)...)
	}
	return cards
}

func describe(system System, cards []card, err error) []*headroomv1.VGPUCard {
	isImpossible := func(c card) bool { return c.UUID == "" || c.Slots < 1 || c.MemoryMiB < 0 || c.Cores < 0 }
	if err != nil || len(cards) > MaxCards || slices.ContainsFunc(cards, isImpossible) {
		return []*headroomv1.VGPUCard{{Resource: system.Cards}}
	}
	var described []*headroomv1.VGPUCard
	for _, c := range cards {
		described = append(described, &headroomv1.VGPUCard{
			Resource:  system.Cards,
			Uuid:      c.UUID,
			Model:     c.Model,
			Slots:     int64(c.Slots),
			MemoryMib: int64(c.MemoryMiB),
			Cores:     int64(c.Cores),
			Unhealthy: !c.Healthy,
			Mig:       c.Mode == "mig",
		})
	}
	return described
}

// parseHAMiCards reads both forms of HAMi's annotation: the JSON list of its newer releases, and the entries of its older ones.
func parseHAMiCards(text string) ([]card, error) {
	if !strings.HasPrefix(strings.TrimSpace(text), "[") {
		return parseEntries(text, parseHAMiCard)
	}
	var cards []card
	err := json.Unmarshal([]byte(text), &cards)
	return cards, err
}

var errTooFewFields = errors.New("an entry has too few fields")

// parseEntries reads entries that each end in a colon, and whose fields are separated by commas.
func parseEntries[Entry any](text string, parse func(fields []string) (Entry, error)) ([]Entry, error) {
	var entries []Entry
	for entry := range strings.SplitSeq(text, ":") {
		if strings.TrimSpace(entry) == "" {
			continue
		}
		parsed, err := parse(strings.Split(strings.TrimSpace(entry), ","))
		if err != nil {
			return nil, err
		}
		entries = append(entries, parsed)
	}
	return entries, nil
}

// parseHAMiCard reads UUID,SLOTS,MIB,CORES,MODEL,NUMA,HEALTHY, after which INDEX,MODE may follow.
func parseHAMiCard(fields []string) (card, error) {
	if len(fields) < 7 {
		return card{}, errTooFewFields
	}
	c := card{UUID: fields[0], Model: fields[4], Mode: fields[len(fields)-1]}
	var err error
	c.Healthy, err = strconv.ParseBool(fields[6])
	err = errors.Join(err, parseNumbers(fields[1:4], &c.Slots, &c.MemoryMiB, &c.Cores))
	return c, err
}

// parseVolcanoCard reads UUID,SLOTS,MIB,MODEL,HEALTHY, after which MODE may follow.
func parseVolcanoCard(fields []string) (card, error) {
	if len(fields) < 5 {
		return card{}, errTooFewFields
	}
	c := card{UUID: fields[0], Cores: WholeCard, Model: fields[3], Mode: fields[len(fields)-1]}
	var err error
	c.Healthy, err = strconv.ParseBool(fields[4])
	err = errors.Join(err, parseNumbers(fields[1:3], &c.Slots, &c.MemoryMiB))
	return c, err
}

func parseNumbers(fields []string, into ...*int32) error {
	for i, field := range fields {
		number, err := strconv.ParseUint(field, 10, 31)
		if err != nil {
			return err
		}
		*into[i] = int32(number)
	}
	return nil
}
