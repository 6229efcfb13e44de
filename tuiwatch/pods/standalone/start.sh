# A pod's main process. $1 is the rest of this folder, as a base64 zip application.
# This script must never exit: the provider would restart it, and go on billing.
folder="${HOME:-/root}/.tuiwatch-pod"
mkdir -p "$folder" && printf %s "$1" | base64 -d >"$folder/pod.pyz"

for _ in 1 2 3 4 5; do
    python3 -I "$folder/pod.pyz" watchdog </dev/null
    sleep 1
done

echo "tuiwatch: the watchdog needs Python 3.8 or later and cannot run, so this pod must go"
call() {
    echo "Authorization: Bearer $RUNPOD_API_KEY" |
        curl -fsS -m 30 -A tuiwatch-watchdog -H @- -H "Content-Type: application/json" "$@"
}
pod="$TUIWATCH_POD_API/pods/$RUNPOD_POD_ID"
terminate='{"query": "mutation { podTerminate(input: {podId: \"'$RUNPOD_POD_ID'\"}) }"}'
# Try every way to delete the pod in turn, since a refusal may look like success.
# The loop ends when the pod does.
while :; do
    call -X DELETE "$pod"
    call -d '{"action": "terminate"}' "$pod/action"
    call -d "$terminate" "${TUIWATCH_POD_API%/v2}/graphql"
    runpodctl remove pod "$RUNPOD_POD_ID" </dev/null
    sleep 30
    call -d '{"action": "stop"}' "$pod/action"
done
