# "make image" builds the static binary first, so no builder image is pulled.
FROM scratch
COPY pvc-tether /pvc-tether
USER 65532:65532
ENTRYPOINT ["/pvc-tether"]
