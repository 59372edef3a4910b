// Transposes a matrix of any size and strides, a tile to a block. The tile goes through shared
// memory, so that both the reads and the writes run along rows.
// Usage: transpose [DEVICE]
#include <stdio.h>
#include <weft/weft.h>

enum { ROWS = 100, COLUMNS = 75, TILE = 32, THREAD_ROWS = 8 };

static wf_kernel *build_transpose(void) {
    wf_kernel *k = wf_kernel_new("transpose");
    wf_kernel_set_block(k, TILE, THREAD_ROWS, 1);
    wf_view x = wf_view_of(wf_strided_buffer(k, "x", WF_F32, 2, WF_READ));
    wf_view y = wf_view_of(wf_strided_buffer(k, "y", WF_F32, 2, WF_WRITE));

    wf_value across = wf_block_id_on(k, 0), down = wf_block_id_on(k, 1);
    wf_view from = wf_view_tile(x, WF_BY(TILE, TILE), WF_AT(down, across));
    wf_view to = wf_view_tile(y, WF_BY(TILE, TILE), WF_AT(across, down));
    // The spare element in each row spreads a column over all the banks.
    wf_value memory = wf_shared(k, "staged", WF_F32, TILE * (TILE + 1));
    wf_view staged = wf_view_strided(memory, WF_BY(TILE, TILE), WF_BY(TILE + 1, 1));

    // Tiles at the edges hang over the matrix, so those accesses are masked.
    wf_value column = wf_thread_id_on(k, 0);
    WF_FOR(k, row, wf_thread_id_on(k, 1), TILE, THREAD_ROWS)
        wf_view_write(staged, WF_AT(row, column), wf_view_read_masked(from, WF_AT(row, column), 0));
    wf_barrier(k);
    WF_FOR(k, row, wf_thread_id_on(k, 1), TILE, THREAD_ROWS)
        wf_view_write_masked(to, WF_AT(row, column), wf_view_read(staged, WF_AT(column, row)));
    return k;
}

int main(int count, char **arguments) {
    static float matrix[ROWS * COLUMNS], transposed[COLUMNS * ROWS];
    for (int i = 0; i < ROWS * COLUMNS; i++)
        matrix[i] = (float)i;

    wf_stream *stream = wf_stream_new(wf_device_get(count > 1 ? arguments[1] : NULL));
    wf_kernel *transpose = build_transpose();
    int tile_rows = (ROWS + TILE - 1) / TILE;
    wf_tensor x, y;
    if (!stream || wf_tensor_new(stream, WF_F32, WF_SHAPE(ROWS, COLUMNS), &x) ||
        wf_tensor_new(stream, WF_F32, WF_SHAPE(COLUMNS, ROWS), &y) ||
        wf_tensor_write(stream, &x, matrix) ||
        wf_launch_3d(stream, transpose, COLUMNS, tile_rows * THREAD_ROWS, 1, &x, &y) ||
        wf_tensor_read(stream, &y, transposed)) {
        fprintf(stderr, "%s\n", wf_last_error());
        return 1;
    }
    int wrong = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++)
        wrong += transposed[i % COLUMNS * ROWS + i / COLUMNS] != matrix[i];
    printf("transpose: %d of %d elements are wrong\n", wrong, ROWS * COLUMNS);

    wf_tensor_free(stream, &x);
    wf_tensor_free(stream, &y);
    wf_kernel_free(transpose);
    wf_stream_free(stream);
    return wrong != 0;
}
