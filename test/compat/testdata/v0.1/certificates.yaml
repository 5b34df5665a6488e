# The test fills in each block, in PEM: a P-256 certificate, and its key in PKCS #8.
apiVersion: v1
kind: Secret
metadata: {namespace: pinion-system, name: pinion-hub-certificates}
stringData:
  previous.pem: ${PREVIOUS_CERTIFICATE}${PREVIOUS_KEY}
  current.pem: ${CURRENT_CERTIFICATE}${CURRENT_KEY}
  next.pem: ${NEXT_CERTIFICATE}${NEXT_KEY}
  next-trusted-since: "2027-03-10T07:00:00.123456789Z"
  ca.crt: ${PREVIOUS_CERTIFICATE}${CURRENT_CERTIFICATE}${NEXT_CERTIFICATE}
