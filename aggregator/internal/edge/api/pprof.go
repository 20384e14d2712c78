package api

import (
	"net/http"
	"net/http/pprof"
)

const pprofPrefix = "/debug/pprof/"

// pprofHandler serves Go's profiles. It leaves out the command line, which can hold the database's password.
func pprofHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc(pprofPrefix, pprof.Index)
	mux.HandleFunc(pprofPrefix+"profile", pprof.Profile)
	mux.HandleFunc(pprofPrefix+"trace", pprof.Trace)
	return mux
}
