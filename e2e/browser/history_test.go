package browser

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// The functions of this file are parts of TestANewServerAndItsFirstHistory.

func (b *browser) valueOf(field string) string {
	b.t.Helper()
	return evaluate[string](b, fmt.Sprintf(`document.querySelector('[name=%s]').value`, field))
}

func linksKeepTheChosenTime(b *browser) {
	hoursAgo := func(hours time.Duration) string {
		return time.Now().UTC().Add(-hours * time.Hour).Format("2006-01-02T15:04")
	}
	since, until := hoursAgo(8), hoursAgo(7)
	wantUntil := func() {
		b.t.Helper()
		if got := b.valueOf("until"); got != until {
			b.t.Errorf("%s ends at %q, want %q", evaluate[string](b, `location.href`), got, until)
		}
	}
	b.visit("/history/changes?since="+since+"&until="+until, 200, "nothing differs")
	b.click(".tabs a:nth-child(1)", "latest:")
	wantUntil()
	b.click(".tabs a:nth-child(2)", "gone/train")
	wantUntil()
	b.click("tbody a", "as it stood at "+since)

	b.visit("/advice?cpus=2&memory=1Gi&at="+until, 200, "1 placed")
	b.click("[aria-label=Placements] a", "as it stood at "+until)

	b.visit("/report?since="+since+"&until="+until+"&compareUntil="+since, 200, "compared with")
	b.click("form.card button", "compared with")
	if got := b.valueOf("compareUntil"); got != since {
		b.t.Errorf("the form has changed compareUntil to %q", got)
	}
	b.click("main a[href^='/history']", "latest:")
	wantUntil()
}

func everyChartCanBeReachedAndCompared(b *browser) {
	const axes = `[...document.querySelectorAll('.chart')].map(chart => [...chart.querySelectorAll('text')].map(t => t.textContent).join(' '))`
	b.visit("/history?resource=cpu&groupBy=namespace", 200, fmt.Sprint("charts 1 to 48 of ", manyTeams+2))
	scales := evaluate[[]string](b, axes)
	b.click("a[rel=next]", fmt.Sprint("team-", manyTeams-1))
	scales = append(scales, evaluate[[]string](b, axes)...)
	if len(scales) != manyTeams+2 || len(slices.Compact(scales)) != 1 {
		b.t.Errorf("want %d charts on one scale, got %q", manyTeams+2, scales)
	}
	b.click("a[rel=prev]", "CPU · big")
}

func nodesChangesComeFirst(b *browser) {
	b.visit("/history/changes?since=7h&node=worker", 200, "team-00/")
	b.wantAt("main table", "repaired")
	if strings.Contains(b.textAt("main table"), "team-00/") {
		b.t.Error("pods are among the node's own changes")
	}
}

func filesSayTheirPeriod(b *browser) {
	since := time.Now().UTC().Truncate(time.Hour).Add(-8 * time.Hour).Format(time.RFC3339)
	for _, page := range []string{"/report", "/waste"} {
		b.visit(page+"?since="+since, 200, "CSV")
		response, err := http.Get(evaluate[string](b, `document.querySelector('a[href*=".csv"]').href`))
		if err != nil {
			b.t.Fatal(err)
		}
		records, err := csv.NewReader(response.Body).ReadAll()
		response.Body.Close()
		if err != nil || len(records) < 2 {
			b.t.Fatal(page, records, err)
		}
		first := map[string]string{}
		for i, column := range records[0] {
			first[column] = records[1][i]
		}
		if first["since"] != since || first["until"] <= since {
			b.t.Errorf("%s: the first record is %v, want it since %s", page, first, since)
		}
	}
}
