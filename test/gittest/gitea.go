package gittest

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// gitea is version 1 of Gitea's API.
type gitea struct{ *Forge }

func (gitea) path() string             { return "/api/v1" }
func (gitea) page(number int64) string { return fmt.Sprintf("/pulls/%d", number) }

func (g gitea) admit(w http.ResponseWriter, r *http.Request) bool {
	switch given := r.Header.Get("Authorization"); {
	case given != "token "+g.server.Token && given != "Bearer "+g.server.Token:
		reply(w, http.StatusUnauthorized, object{"message": "invalid username, password or token"})
	case g.limit > 0:
		// Gitea has no rate limit. This is the answer of a proxy in front of it.
		w.Header().Set("Retry-After", strconv.Itoa(int(g.limit.Seconds())))
		http.Error(w, "Too Many Requests", http.StatusTooManyRequests)
	default:
		return true
	}
	return false
}

func (g gitea) routes(mux *http.ServeMux) {
	const pulls = "/repos/" + Owner + "/" + Name + "/pulls"
	mux.HandleFunc("GET "+pulls, g.search)
	mux.HandleFunc("POST "+pulls, g.create)
	mux.HandleFunc("GET "+pulls+"/{number}", g.one)
	mux.HandleFunc("PATCH "+pulls+"/{number}", g.one)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusNotFound, object{"message": "not found"})
	})
}

func (g gitea) render(request Request) object {
	ref := request.Head
	if request.State != v1alpha1.PullRequestOpen && g.server.Head(request.Head) == "" {
		ref = fmt.Sprintf("refs/pull/%d/head", request.Number)
	}
	return object{
		"id": 9000 + request.Number, "number": request.Number, "html_url": request.URL, "title": request.Title, "body": request.Body,
		"state": openOrClosed(request), "merged": request.State == v1alpha1.PullRequestMerged, "merged_at": mergedAt(request),
		"head": object{"label": request.Head, "ref": ref, "repo_id": request.headRepository()},
		"base": object{"label": request.Base, "ref": request.Base, "repo_id": repositoryID},
	}
}

func (g gitea) search(w http.ResponseWriter, r *http.Request) {
	state := cmp.Or(r.FormValue("state"), "open")
	items, _ := g.list(w, r, paging{"limit", 30, 50}, func(request Request) bool {
		return state == "all" || state == openOrClosed(request)
	}, g.render)
	reply(w, http.StatusOK, items)
}

func (g gitea) create(w http.ResponseWriter, r *http.Request) {
	var in struct{ Head, Base, Title, Body string }
	switch {
	case !decode(w, r, &in):
	case in.Title == "":
		reply(w, http.StatusUnprocessableEntity, object{"message": "[Title]: Required"})
	case g.server.Head(in.Head) == "" || g.server.Head(in.Base) == "":
		reply(w, http.StatusNotFound, object{"message": "not found"})
	case g.duplicate(in.Head, in.Base) != nil:
		reply(w, http.StatusConflict, object{"message": "pull request already exists for these targets"})
	default:
		reply(w, http.StatusCreated, g.render(g.add(Request{Head: in.Head, Base: in.Base, Title: in.Title, Body: in.Body})))
	}
}

func (g gitea) one(w http.ResponseWriter, r *http.Request) {
	request := g.numbered(r.PathValue("number"))
	var in struct{ State string }
	switch {
	case request == nil:
		reply(w, http.StatusNotFound, object{"message": "not found"})
	case r.Method == http.MethodGet:
		reply(w, http.StatusOK, g.render(*request))
	case !decode(w, r, &in):
	case in.State != "" && request.State == v1alpha1.PullRequestMerged:
		reply(w, http.StatusPreconditionFailed, object{"message": "the pull request is already merged"})
	default:
		if in.State == "closed" {
			request.State = v1alpha1.PullRequestClosed
		}
		reply(w, http.StatusCreated, g.render(*request))
	}
}
