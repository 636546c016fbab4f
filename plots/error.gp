# ---- Error against time ----

show_key = 1
key_has_lines = 0
width = 960
plot_top = get_key_bottom(key_count) + 14
plot_height = 380
height = plot_top + plot_height + 62
eval begin_page(width, height)

format_scientific(v, digits) = gprintf("%.1te%T", v * 1.000001)
eval set_frame(104, plot_top, width - 144, plot_height)
eval set_axis("x", 1, "format_time")
eval set_axis("y", 1, "format_scientific")
set xlabel "Time per call" textcolor rgb text_color
set label "Relative L2 error" at screen X(20), graph 0.5 center rotate by 90 \
    textcolor rgb text_color

plot data using 2:4:($3 - $2):(0):(get_color($5)) \
    with vectors nohead linewidth 2 linecolor rgb variable, \
     data using 1:4:(get_marker_size($5) * (key_reference[int($5)] ? 2.2 \
         : 1.6)):(get_marker($5)):(get_color($5)) \
     with points pointtype variable pointsize variable linewidth 1.5 linecolor rgb variable
