package web

import (
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/coppicedb/coppice/catalog"
)

const maxProfileSeconds = 300

// serveCPUProfile replaces net/http/pprof, whose import would register handlers in any program that embeds the server.
func serveCPUProfile(w http.ResponseWriter, r *http.Request, viewer *catalog.Role) {
	if !viewer.Superuser {
		http.Error(w, "Only a superuser can take a profile.", http.StatusForbidden)
		return
	}
	seconds, err := strconv.Atoi(r.FormValue("seconds"))
	if err != nil || seconds < 1 || seconds > maxProfileSeconds {
		http.Error(w, "seconds must be from 1 to "+strconv.Itoa(maxProfileSeconds)+".", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := pprof.StartCPUProfile(w); err != nil {
		http.Error(w, "Another profile is being taken.", http.StatusConflict)
		return
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
	case <-r.Context().Done():
	}
}
