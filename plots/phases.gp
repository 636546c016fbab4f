# ---- Stacked bars: upload, kernel and download ----

# Each phase is a shade of its implementation's colour, and of grey in the key.
solid_name = !is_drawn(4) ? "kernel" : is_drawn(1) ? "kernel, or CPU" : "CPU"
array phase_name[4] = ["upload", solid_name, "download", "own transfers"]
array phase_fill[4] = ["solid 0.2", "solid 1", "solid 0.55", "pattern 6"]
key_width = 160
do for [i = 1:4] {
    if (is_drawn(i - 1) || (i == 2 && is_drawn(4))) {
        extra_count = extra_count + 1
        extra_name[extra_count] = phase_name[i]
        extra_style[extra_count] = "fillcolor rgb grey fillstyle " . phase_fill[i] . \
            " border linecolor rgb grey"
    }
}

eval set_axis("x", 1, "format_percent")
set xlabel "Time, relative to the slowest GPU bar of the same size"

# Bar types 0 to 3 are in the order of the key. Type 4 is the CPU, whose bar may be clipped.
eval "plot " . plot_bars(0, phase_fill[1]) . plot_bars(2, phase_fill[3]) . \
    plot_bars(1, phase_fill[2]) . plot_bars(3, phase_fill[4]) . plot_bars(4, phase_fill[2]) . \
    "data using (x_max[1]):1:($3 > x_max[1] ? format_ratio($3 / 100, 3) . ' ►' : '') " . \
    "with labels right offset -0.4, 0 font 'sans-serif Bold,8' textcolor rgb 'white'"
