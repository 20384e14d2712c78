package exporter

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
)

func TestScrapesPastTheLimitAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finish := make(chan struct{})
		handler := limitScrapes(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-finish }))
		expect := func(want int) {
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
			if response.Code != want {
				t.Errorf("got status %d, want %d", response.Code, want)
			}
		}
		for range maxScrapes {
			go expect(http.StatusOK)
		}
		synctest.Wait()
		expect(http.StatusServiceUnavailable)

		close(finish)
		synctest.Wait()
		expect(http.StatusOK)
	})
}
