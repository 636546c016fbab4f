# ---- Ratios with their intervals, by verdict ----

array verdict_names[4] = ["inconclusive", "equivalent", "faster", "slower"]
array verdict_colors[4] = [0x999999, text_color, palette[1], palette[2]]
array verdict_markers[4] = [6, 7, 11, 9]

# The key lists the verdicts, to the right of the heading.
key_left = width + 24
do for [v = 4:1:-1] {
    if (!is_drawn(v - 1)) { continue }
    key_left = key_left - 116
    set label verdict_names[v] at screen X(key_left - (v == 1 ? 10 : 0)), Y(20) \
        offset 0.6, 0 point pointtype verdict_markers[v] pointsize 1.2 \
        linecolor rgb verdict_colors[v] textcolor rgb text_color
}
set arrow from 1, graph 0 to 1, graph 1 nohead back linecolor rgb text_color

plot data using 2:1:(1 / $5):5:($1 - 0.5):($1 + 0.5) \
         with boxxyerror fillstyle transparent solid 0.12 noborder linecolor rgb grey, \
     data using (clamp_to_axis($3)):1:(clamp_to_axis($4) - clamp_to_axis($3)):(0): \
         (verdict_colors[int($6)]) \
         with vectors nohead linewidth 2.5 linecolor rgb variable, \
     data using 2:1:(verdict_markers[int($6)]):(verdict_colors[int($6)]) \
         with points pointtype variable pointsize 1.2 linewidth 1.4 linecolor rgb variable
