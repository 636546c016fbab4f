# ---- Timeline: one bar for each launch of a kernel or copy ----

# Each type is a shade of its implementation's colour, and of grey in the key.
array type_name[2] = ["kernel", "copy or memset"]
array type_fill[2] = ["solid 0.7", "solid 0.15"]
key_width = 170
do for [i = 1:2] {
    if (is_drawn(i - 1)) {
        extra_count = extra_count + 1
        extra_name[extra_count] = type_name[i]
        extra_style[extra_count] = "fillcolor rgb grey fillstyle " . type_fill[i] . \
            " border linecolor rgb grey"
    }
}

set xlabel "Time since the start of the call's first kernel or copy"
eval "plot " . plot_bars(0, type_fill[1]) . plot_bars(1, type_fill[2]) . "NaN"
