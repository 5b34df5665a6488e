package lock

import (
	"context"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/pinion-fleet/pinion/apis/v1alpha1"
	"github.com/pinion-fleet/pinion/internal/veto"
)

// Renewals returns the highest count that NoteRenewals was given, by this agent
// or, once the Lease is held, by an earlier one.
func (l *Lock) Renewals() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.renewals
}

// NoteRenewals keeps the count of the renewals that the hub has taken. It costs
// no write: the count goes with the lock's next renewal, and a crash before that loses it.
func (l *Lock) NoteRenewals(count uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewals = max(l.renewals, count)
}

// SetReceipts gives the function that each renewal asks for the receipt that it carries.
func (l *Lock) SetReceipts(receipts func() veto.Receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.receipts = receipts
}

func (l *Lock) receipt() veto.Receipt {
	l.mu.Lock()
	receipts := l.receipts
	l.mu.Unlock()
	return receipts()
}

// countingLeases puts a Lock's count and receipt into each write of its Lease.
type countingLeases struct {
	coordinationclient.LeaseInterface
	lock *Lock
}

func (c countingLeases) Leases(string) coordinationclient.LeaseInterface { return c }

func (c countingLeases) Create(ctx context.Context, lease *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return c.LeaseInterface.Create(ctx, c.counted(lease), options)
}

func (c countingLeases) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return c.LeaseInterface.Update(ctx, c.counted(lease), options)
}

// counted first takes over the count of the Lease's last holder.
func (c countingLeases) counted(lease *coordinationv1.Lease) *coordinationv1.Lease {
	c.lock.NoteRenewals(v1alpha1.Renewals(lease.Annotations))
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.RenewalsAnnotation, strconv.FormatUint(c.lock.Renewals(), 10))
	c.lock.receipt().WriteTo(lease)
	return lease
}
