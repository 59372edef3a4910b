// Reading the records that kernels leave in their stream's mail (ir/launch.h).
#include "runtime/device.h"

void note_failure(wf_stream *stream, const program *sender, const char *text) {
    if (!stream->failure && asprintf(&stream->failure, "kernel '%s': %s", sender->name, text) < 0)
        stream->failure = NULL;
}

static const program *sender_of(const uint64_t *record) {
    const program *sender;
    memcpy((void *)&sender, record, sizeof *record);
    return sender;
}

// Returns the record's length in words.
static int write_record(FILE *out, const uint64_t *record) {
    const char *message = sender_of(record)->compiled.messages.data + record[1];
    message_head head;
    memcpy(&head, message, sizeof head);
    wf_type types[IR_MAX_MESSAGE_VALUES];
    for (int i = 0; i < head.count; i++)
        types[i] = head.types[i];
    ir_write_message(out, message + sizeof head, types, record + IR_RECORD_HEAD, head.count);
    return IR_RECORD_HEAD + head.count;
}

// Kernels may still be running, so a "no" holds only for those that have finished.
bool has_mail(const wf_stream *stream) {
    return stream->mail && (__atomic_load_n(&stream->mail[IR_MAIL_FAILURE], __ATOMIC_ACQUIRE) ||
                            __atomic_load_n(&stream->mail[IR_MAIL_PRINTS], __ATOMIC_ACQUIRE) ||
                            __atomic_load_n(&stream->mail[IR_MAIL_LOST], __ATOMIC_ACQUIRE));
}

wf_status collect_mail(wf_stream *stream) {
    uint64_t *mail = stream->mail;
    if (!has_mail(stream))
        return WF_OK;
    int end = IR_MAIL_PRINTS;
    while (end < IR_MAIL_WORDS && mail[end])
        end += write_record(stdout, &mail[end]);
    if (mail[IR_MAIL_LOST])
        puts("(kernels printed more than a stream holds between two waits; the rest is lost)");
    if (mail[IR_MAIL_FAILURE]) {
        char text[4 * IR_MAX_TEXT] = "";
        FILE *out = fmemopen(text, sizeof text - 1, "w");
        if (!out)
            return out_of_host_memory();
        write_record(out, &mail[IR_MAIL_FAILURE]);
        fclose(out);
        note_failure(stream, sender_of(&mail[IR_MAIL_FAILURE]), text);
    }
    for (int word = 0; word < end; word++)
        __atomic_store_n(&mail[word], 0, __ATOMIC_RELEASE);
    return stream->driver->set(stream, stream->own->claims, 0, sizeof stream->own->claims);
}
