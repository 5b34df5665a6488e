package gittest

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// gitLab is version 4 of GitLab's REST API.
type gitLab struct{ *Forge }

var gitLabStates = map[v1alpha1.PullRequestState]string{
	v1alpha1.PullRequestOpen: "opened", v1alpha1.PullRequestMerged: "merged", v1alpha1.PullRequestClosed: "closed",
}

func (gitLab) path() string             { return "/api/v4" }
func (gitLab) page(number int64) string { return fmt.Sprintf("/-/merge_requests/%d", number) }

func (g gitLab) admit(w http.ResponseWriter, r *http.Request) bool {
	switch {
	case r.Header.Get("Private-Token") != g.server.Token && r.Header.Get("Authorization") != "Bearer "+g.server.Token:
		reply(w, http.StatusUnauthorized, object{"message": "401 Unauthorized"})
	case g.limit > 0:
		w.Header().Set("RateLimit-Limit", "60")
		w.Header().Set("RateLimit-Remaining", "0")
		w.Header().Set("RateLimit-Reset", strconv.FormatInt(time.Now().Add(g.limit).Unix(), 10))
		w.Header().Set("Retry-After", strconv.Itoa(int(g.limit.Seconds())))
		http.Error(w, "Retry later", http.StatusTooManyRequests)
	default:
		return true
	}
	return false
}

func (g gitLab) routes(mux *http.ServeMux) {
	const requests = "/projects/" + Owner + "%2F" + Name + "/merge_requests"
	mux.HandleFunc("GET "+requests, g.search)
	mux.HandleFunc("POST "+requests, g.create)
	mux.HandleFunc("GET "+requests+"/{number}", g.one)
	mux.HandleFunc("PUT "+requests+"/{number}", g.one)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusNotFound, object{"message": "404 Project Not Found"})
	})
}

func (gitLab) render(request Request) object {
	return object{
		"id": 9000 + request.Number, "iid": request.Number, "web_url": request.URL, "title": request.Title, "description": request.Body,
		"state": gitLabStates[request.State], "merged_at": mergedAt(request), "project_id": repositoryID,
		"source_branch": request.Head, "source_project_id": request.headRepository(),
		"target_branch": request.Base, "target_project_id": repositoryID,
	}
}

func (g gitLab) search(w http.ResponseWriter, r *http.Request) {
	state, head := cmp.Or(r.FormValue("state"), "all"), r.FormValue("source_branch")
	items, next := g.list(w, r, paging{"per_page", 20, 100}, func(request Request) bool {
		return (state == "all" || state == gitLabStates[request.State]) && (head == "" || head == request.Head)
	}, g.render)
	w.Header().Set("X-Next-Page", "")
	if next > 0 {
		w.Header().Set("X-Next-Page", strconv.Itoa(next))
	}
	reply(w, http.StatusOK, items)
}

func (g gitLab) create(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Head               string `json:"source_branch"`
		Base               string `json:"target_branch"`
		Title, Description string
	}
	if !decode(w, r, &in) {
		return
	}
	switch duplicate := g.duplicate(in.Head, in.Base); {
	case in.Title == "" || utf8.RuneCountInString(in.Title) > 255:
		reply(w, http.StatusBadRequest, object{"message": object{"title": []string{"is missing or too long"}}})
	case g.server.Head(in.Head) == "":
		reply(w, http.StatusBadRequest, object{"message": object{"source_branch": []string{"does not exist"}}})
	case g.server.Head(in.Base) == "":
		reply(w, http.StatusBadRequest, object{"message": object{"target_branch": []string{"does not exist"}}})
	case duplicate != nil:
		reply(w, http.StatusConflict, object{"message": []string{fmt.Sprintf("Another open merge request already exists for this source branch: !%d", duplicate.Number)}})
	default:
		reply(w, http.StatusCreated, g.render(g.add(Request{Head: in.Head, Base: in.Base, Title: in.Title, Body: in.Description})))
	}
}

func (g gitLab) one(w http.ResponseWriter, r *http.Request) {
	request := g.numbered(r.PathValue("number"))
	var in struct {
		Event string `json:"state_event"`
	}
	switch {
	case request == nil:
		reply(w, http.StatusNotFound, object{"message": "404 Not found"})
	case r.Method == http.MethodPut && !decode(w, r, &in):
	default:
		if in.Event == "close" && request.State == v1alpha1.PullRequestOpen {
			request.State = v1alpha1.PullRequestClosed
		}
		reply(w, http.StatusOK, g.render(*request))
	}
}
