package vgpu

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

func TestCardsOfANode(t *testing.T) {
	a10 := &headroomv1.VGPUCard{Resource: HAMi.Cards, Uuid: "GPU-a", Model: "A10", Slots: 10, MemoryMib: 24000, Cores: 100}
	unknown := &headroomv1.VGPUCard{Resource: HAMi.Cards}
	for name, c := range map[string]struct {
		annotations NodeAnnotations
		want        *headroomv1.VGPUCard
	}{
		"HAMi's entries":  {NodeAnnotations{HAMiCards: "GPU-a,10,24000,100,A10,0,true:"}, a10},
		"HAMi's JSON":     {NodeAnnotations{HAMiCards: `[{"id":"GPU-a","count":10,"devmem":24000,"devcore":100,"type":"A10","health":true}]`}, a10},
		"too few fields":  {NodeAnnotations{HAMiCards: "GPU-a,10:"}, unknown},
		"negative memory": {NodeAnnotations{HAMiCards: `[{"id":"GPU-a","count":10,"devmem":-1}]`}, unknown},
		"a cordoned card in MIG mode": {
			NodeAnnotations{HAMiCards: "GPU-a,7,40000,100,A100,0,true,0,mig:", HAMiCordon: "GPU-b, GPU-a"},
			&headroomv1.VGPUCard{Resource: HAMi.Cards, Uuid: "GPU-a", Model: "A100", Slots: 7, MemoryMib: 40000, Cores: 100, Mig: true, Cordoned: true},
		},
		"an unhealthy card of Volcano's": {
			NodeAnnotations{VolcanoCards: "GPU-a,10,24000,A10,false,hami-core:"},
			&headroomv1.VGPUCard{Resource: Volcano.Cards, Uuid: "GPU-a", Model: "A10", Slots: 10, MemoryMib: 24000, Cores: 100, Unhealthy: true},
		},
	} {
		want := []*headroomv1.VGPUCard{c.want}
		if diff := cmp.Diff(want, c.annotations.Cards(), protocmp.Transform()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if diff := cmp.Diff(want, c.annotations.Renamed(strings.Clone).Cards(), protocmp.Transform()); diff != "" {
			t.Errorf("%s, as a capture has it: %s", name, diff)
		}
	}
}

func TestCardsOfAPod(t *testing.T) {
	for text, want := range map[string][]*headroomv1.VGPU{
		"GPU-a,NVIDIA,3000,30:;;GPU-b[1g.5gb-0],NVIDIA,5000,0:;": {{Card: "GPU-a", MemoryMib: 3000, Cores: 30}, {Card: "GPU-b", MemoryMib: 5000}},
		"GPU-a,NVIDIA,3000,30:GPU-b,NVIDIA,much,0:":              nil,
	} {
		if diff := cmp.Diff(want, PodAnnotations{HAMiAssigned: text}.Assigned(Containers{App: 3}), protocmp.Transform()); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}

func TestInitContainersAreNotAddedToTheOthers(t *testing.T) {
	annotations := PodAnnotations{HAMiAssigned: "GPU-a,NVIDIA,5000,10:;GPU-a,NVIDIA,3000,30:;"}
	for name, c := range map[string]struct {
		containers Containers
		want       []*headroomv1.VGPU
	}{
		"the larger amount counts while one runs": {Containers{Init: 1, App: 1}, []*headroomv1.VGPU{{Card: "GPU-a", MemoryMib: 5000, Cores: 30}}},
		"one that has ended has nothing":          {Containers{Init: 1, App: 1, InitHaveEnded: true}, []*headroomv1.VGPU{{Card: "GPU-a", MemoryMib: 3000, Cores: 30}}},
		"an older HAMi lists only the app containers": {
			Containers{Init: 1, App: 2, InitHaveEnded: true},
			[]*headroomv1.VGPU{{Card: "GPU-a", MemoryMib: 5000, Cores: 10}, {Card: "GPU-a", MemoryMib: 3000, Cores: 30}},
		},
	} {
		for _, read := range []PodAnnotations{annotations, annotations.Renamed(strings.Clone)} {
			if diff := cmp.Diff(c.want, read.Assigned(c.containers), protocmp.Transform()); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		}
	}
}
