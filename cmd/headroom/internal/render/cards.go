package render

import (
	"strconv"

	"github.com/headroom/headroom/internal/figure"
	headroomv1 "github.com/headroom/headroom/proto/headroom/v1"
)

// vgpuCards shows what the scheduler of HAMi or Volcano has given out of each card.
func (p *page) vgpuCards(uses []*headroomv1.VGPUCardUse) {
	var rows [][]span
	for _, use := range uses {
		card := use.GetCard()
		rows = append(rows, []span{
			text(card.GetUuid()),
			text(card.GetModel()),
			text(figure.CardUse(use, use.GetUsedSlots(), card.GetSlots())),
			text(figure.CardUse(use, use.GetUsedMemoryMib(), card.GetMemoryMib())),
			text(figure.CardUse(use, use.GetUsedCores(), card.GetCores())),
			{join(", ", when(card.GetUnhealthy(), "unhealthy"), when(card.GetCordoned(), "cordoned")), red},
			text(join(", ", use.GetPods()...)),
		})
	}
	p.titled("Shared GPUs in use", []string{"GPU", "MODEL", "SLOTS", "MEMORY (MiB)", "CORES (%)", "STATE", "PODS"}, rows)
}

// deviceAmounts shows the resources that have a device id for each unit of a card.
func (p *page) deviceAmounts(amounts []*headroomv1.DeviceAmount) {
	var rows [][]span
	for _, a := range amounts {
		rows = append(rows, []span{text(a.GetResource()), text(a.GetDevice()), text(strconv.FormatInt(a.GetAmount(), 10))})
	}
	p.titled("Amounts on each GPU", []string{"RESOURCE", "GPU", "AMOUNT"}, rows)
}
