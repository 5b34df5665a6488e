# Puts the program $SOURCE at $TARGET, and restarts $SERVICE on the host.
#
# It compares content and not versions, so going back is the same as going forward, and
# a second run does nothing. Wherever it is cut short, $TARGET is one whole program, the
# old or the new, and the next run finishes the work.
set -eu

folder=${TARGET%/*}
staged=$folder/.${TARGET##*/}.new
# While this file exists, the service may run another program than the one at $TARGET.
restart_due=$folder/.${TARGET##*/}.restart

rm -f "$staged"
if ! cmp -s "$SOURCE" "$TARGET"; then
  # A rename within one folder replaces even a running program, in one step.
  cp "$SOURCE" "$staged"
  chmod 755 "$staged"
  if ! "$staged" --version; then
    rm -f "$staged"
    echo "$SOURCE does not run, so $TARGET is left as it was" >&2
    exit 1
  fi
  touch "$restart_due"
  sync "$staged" "$folder"
  mv -f "$staged" "$TARGET"
  sync "$folder"
fi

if [ -e "$restart_due" ]; then
  # After a version that kept crashing, systemd refuses to start any for a while. This fails for a unit that is not loaded.
  nsenter -t 1 -m -- systemctl reset-failed "$SERVICE" || true
  nsenter -t 1 -m -- systemctl restart "$SERVICE"
  rm "$restart_due"
fi
