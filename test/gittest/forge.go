package gittest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
)

// The IDs that the APIs give to the repository and to a fork of it.
const (
	repositoryID = 41
	forkID       = 42
)

// Request is a pull request.
type Request struct {
	Number                  int64
	URL                     string
	Head, Base, Title, Body string
	State                   v1alpha1.PullRequestState
	// Fork says that Head is a branch of a fork that has the same owner.
	Fork bool
}

func (r Request) headRepository() int {
	if r.Fork {
		return forkID
	}
	return repositoryID
}

// Forge is the pull request API of a Server's repository.
type Forge struct {
	// APIURL is on the server of HTTPURL. The API is also on that of HTTPSURL, so a client that is
	// given either address can derive it.
	APIURL string

	server  *Server
	dialect dialect
	routes  *http.ServeMux

	mu           sync.Mutex // guards the rest, and is held while a call is served
	requests     []Request
	calls        int
	limit        time.Duration
	beforeCreate *Request
}

// dialect is one forge's API.
type dialect interface {
	path() string
	page(number int64) string
	routes(*http.ServeMux)
	// admit answers, and returns false, if the token is wrong or the rate limit is used up.
	admit(w http.ResponseWriter, r *http.Request) bool
}

// object is a JSON object. The forges do not share types with the clients that they test.
type object = map[string]any

// Forge starts to serve a forge's API.
func (s *Server) Forge(kind v1alpha1.Forge) *Forge {
	s.t.Helper()
	f := &Forge{server: s, routes: http.NewServeMux()}
	switch kind {
	case v1alpha1.ForgeGitHub:
		f.dialect = gitHub{f}
	case v1alpha1.ForgeGitLab:
		f.dialect = gitLab{f}
	case v1alpha1.ForgeGitea:
		f.dialect = gitea{f}
	default:
		s.t.Fatalf("there is no forge %q", kind)
	}
	f.APIURL = s.http.URL + f.dialect.path()
	f.dialect.routes(f.routes)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forges[f.dialect.path()] = f
	return f
}

func (s *Server) forgeAt(path string) *Forge {
	s.mu.Lock()
	defer s.mu.Unlock()
	for prefix, forge := range s.forges {
		if strings.HasPrefix(path, prefix+"/") {
			return forge
		}
	}
	return nil
}

func (f *Forge) serve(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls++
	if !f.dialect.admit(w, r) {
		return
	}
	if r.Method == http.MethodPost && f.beforeCreate != nil {
		f.add(*f.beforeCreate)
		f.beforeCreate = nil
	}
	http.StripPrefix(f.dialect.path(), f.routes).ServeHTTP(w, r)
}

// Requests returns the pull requests, oldest first.
func (f *Forge) Requests() []Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

// Calls returns how many calls the API has had.
func (f *Forge) Calls() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls
}

// Add records a request of someone else's, without looking at its branches, and returns it with its
// number and URL. It is open unless it has a state.
func (f *Forge) Add(request Request) Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.add(request)
}

// AddBeforeCreate adds a request just before the next one that a client opens.
func (f *Forge) AddBeforeCreate(request Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.beforeCreate = &request
}

// RateLimit refuses every call, saying that the limit ends after wait, until it is called with 0.
func (f *Forge) RateLimit(wait time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.limit = wait
}

// Merge merges an open request with a merge commit, and deletes its branch.
func (f *Forge) Merge(number int64) {
	s := f.server
	s.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	request := f.mustBeOpen(number)
	s.inClone(request.Base, func(dir string) {
		s.Git("-C", dir, "merge", "--quiet", "--no-ff", "--message", fmt.Sprintf("Merge pull request %d", number), "origin/"+request.Head)
	})
	s.Git("update-ref", "-d", "refs/heads/"+request.Head)
	request.State = v1alpha1.PullRequestMerged
}

// Close closes an open request without merging it, and keeps its branch.
func (f *Forge) Close(number int64) {
	f.server.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mustBeOpen(number).State = v1alpha1.PullRequestClosed
}

func (f *Forge) mustBeOpen(number int64) *Request {
	f.server.t.Helper()
	request := f.numbered(strconv.FormatInt(number, 10))
	if request == nil || request.State != v1alpha1.PullRequestOpen {
		f.server.t.Fatalf("pull request %d is not open: %+v", number, request)
	}
	return request
}

func (f *Forge) add(request Request) Request {
	request.Number = int64(len(f.requests) + 1)
	request.URL = fmt.Sprintf("%s/%s/%s%s", f.server.http.URL, Owner, Name, f.dialect.page(request.Number))
	if request.State == "" {
		request.State = v1alpha1.PullRequestOpen
	}
	f.requests = append(f.requests, request)
	return request
}

// numbered returns nil if there is no such request.
func (f *Forge) numbered(text string) *Request {
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 || number > len(f.requests) {
		return nil
	}
	return &f.requests[number-1]
}

// duplicate returns the open request between two branches, or nil.
func (f *Forge) duplicate(head, base string) *Request {
	for i, request := range f.requests {
		if request.Head == head && request.Base == base && !request.Fork && request.State == v1alpha1.PullRequestOpen {
			return &f.requests[i]
		}
	}
	return nil
}

// paging is how a forge is asked for a page's size.
type paging struct {
	parameter     string
	normal, limit int
}

// list returns one page of the matching requests, newest first, and the next page or 0. It sets the
// Link header.
func (f *Forge) list(w http.ResponseWriter, r *http.Request, p paging, match func(Request) bool, render func(Request) object) ([]object, int) {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	size, _ := strconv.Atoi(query.Get(p.parameter))
	if size <= 0 {
		size = p.normal
	}
	page, size = max(page, 1), min(size, p.limit)
	items, total := []object{}, 0
	for _, request := range slices.Backward(f.requests) {
		if match(request) {
			if total/size == page-1 {
				items = append(items, render(request))
			}
			total++
		}
	}
	var (
		links []string
		next  int
	)
	link := func(page int, relation string) {
		query.Set("page", strconv.Itoa(page))
		links = append(links, fmt.Sprintf("<%s%s?%s>; rel=%q", f.APIURL, r.URL.EscapedPath(), query.Encode(), relation))
	}
	if page > 1 {
		link(page-1, "prev")
		link(1, "first")
	}
	if total > page*size {
		next = page + 1
		link(next, "next")
		link((total+size-1)/size, "last")
	}
	if len(links) > 0 {
		w.Header().Set("Link", strings.Join(links, ", "))
	}
	return items, next
}

func reply[T object | []object](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// decode answers, and returns false, if the body is not JSON.
func decode[T any](w http.ResponseWriter, r *http.Request, into *T) bool {
	err := json.NewDecoder(r.Body).Decode(into)
	if err != nil {
		reply(w, http.StatusBadRequest, object{"message": err.Error()})
	}
	return err == nil
}

// openOrClosed is the state on GitHub and Gitea, where a merged request is closed too.
func openOrClosed(request Request) string {
	if request.State == v1alpha1.PullRequestOpen {
		return "open"
	}
	return "closed"
}

// mergedAt returns nil unless the request is merged.
func mergedAt(request Request) *time.Time {
	if request.State != v1alpha1.PullRequestMerged {
		return nil
	}
	return new(time.Now().UTC().Truncate(time.Second))
}
