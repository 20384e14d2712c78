package ui

import "testing"

func TestShortFormBlamesTheFieldThatIsWrong(t *testing.T) {
	for query, field := range map[string]string{
		"cpus=lots":                      "cpus",
		"cpus=-1":                        "cpus",
		"memory=32":                      "memory",
		"class=gpu.large":                "devices",
		"class=nvidia.com/gpu&devices=0": "devices",
		"devices=2":                      "class",
		"count=0":                        "count",
	} {
		v := visitOf("/advice?" + query)
		_, err := requestOf(v, nil)
		v.Fault = faultOf(err)
		if v.Problem(field) == "" {
			t.Errorf("%s: got %v, want a problem with %s", query, err, field)
		}
	}
}

func TestALevelMakesAGang(t *testing.T) {
	request, err := requestOf(visitOf("/advice?cpus=2&count=4&within=rack&class=gpu.large&devices=1"), nil)
	if err != nil {
		t.Fatal(err)
	}
	gang := request.GetGangs()[0]
	limits := gang.GetWorkers().GetContainers()[0].GetLimits()
	if gang.GetRequiredLevel() != "rack" || gang.GetWorkers().GetCount() != 4 || limits["class.headroom.dev/gpu.large"] != "1" {
		t.Errorf("got %v", request)
	}
}
